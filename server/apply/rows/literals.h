#pragma once

#include <functional>

#include "client/column.h"
#include "server/apply/target/target_table.h"

namespace millrace::apply {

using Quoter = std::function<std::string(std::string_view text)>;  // The library's.

// SQL that gives the column exactly the source's value. Throws kRefused for a partial JSON update,
// and kCorrupt for a number that is none.
std::string LiteralOf(const client::Column& value, const TargetColumn& column, const Quoter& quote);

// The same for a value that came as bytes: with their character set, if they are text.
std::string BytesLiteral(const client::Column& value);

// The character set of text that came as bytes; empty for other bytes.
std::string_view CharsetOfBytes(const client::Column& value);

// Conditions on a column, given the value's `literal`. The first holds for whatever a key takes as
// equal, and the second only for that very value.
std::string Equality(const client::Column& value, const TargetColumn& column,
                     const std::string& literal);
std::string ExactMatch(const client::Column& value, const TargetColumn& column,
                       const std::string& literal, const Quoter& quote);
inline std::string ExactMatch(const client::Column& value, const TargetColumn& column,
                              const Quoter& quote) {
  return ExactMatch(value, column, LiteralOf(value, column, quote), quote);
}

}  // namespace millrace::apply
