#pragma once

#include "server/apply/rows/literals.h"

// These functions convert the typed JSON of proto/exact.h. They throw kCorrupt if it is damaged.

namespace millrace::apply {

// SQL that builds exactly this document, with the SQL types of its values. Throws kRefused if the
// target cannot make one of them.
std::string JsonLiteral(std::string_view text, const Quoter& quote, bool has_json_table);
// Turns times into strings, which SELECT shows the same way, so that texts can be compared. Up to
// MySQL 8.4, a time of a day or more is shown differently before and after it is stored.
std::string WithTimesAsStrings(std::string_view text);
// The text that SELECT shows.
std::string PlainJson(std::string_view text);

}  // namespace millrace::apply
