#pragma once

#include <functional>

#include "client/column.h"
#include "server/apply/catalog.h"

namespace millrace::apply {

using Quoter = std::function<std::string(std::string_view text)>;  // The library's.

// SQL that gives the column exactly the source's value. Throws kRefused for a partial JSON update,
// and kCorrupt for a number that is none.
std::string LiteralOf(const client::Column& value, const TargetColumn& column, const Quoter& quote);

// The same for a value that came as bytes: with their character set, if they are text.
std::string BytesLiteral(const client::Column& value);

// A condition that holds for that very value, not for one that only compares equal.
std::string ExactMatch(const client::Column& value, const TargetColumn& column,
                       const Quoter& quote);

// Whether only a session outside strict mode can store it: an ENUM's invalid value.
bool IsInvalidEnum(const client::Column& value);

}  // namespace millrace::apply
