#pragma once

#include "server/apply/literals.h"

// Both take the typed JSON of proto/exact.h, and throw kCorrupt.

namespace millrace::apply {

// SQL for that very document, with the types of its values.
std::string JsonLiteral(std::string_view text, const Quoter& quote);
// The text that SELECT shows.
std::string PlainJson(std::string_view text);

}  // namespace millrace::apply
