#pragma once

#include "server/apply/rows/literals.h"

// All take the typed JSON of proto/exact.h, and throw kCorrupt.

namespace millrace::apply {

// SQL for that very document, with the types of its values. Throws kRefused if the target cannot
// make one of them.
std::string JsonLiteral(std::string_view text, const Quoter& quote, bool has_json_table);
// Typed JSON that SELECT shows alike, for comparing texts. Up to 8.4, a time of a day or more is
// shown otherwise before it is stored than after.
std::string WithTimesAsStrings(std::string_view text);
// The text that SELECT shows.
std::string PlainJson(std::string_view text);

}  // namespace millrace::apply
