#pragma once

#include <functional>

#include "client/column.h"
#include "server/apply/target/target_table.h"

namespace millrace::apply {

// These functions write a source's values as SQL. A Quoter turns a text into SQL: usually into a
// quoted string, but RowStatements uploads a long text and names the variable that holds it.
using Quoter = std::function<std::string(std::string_view text)>;
inline const Quoter kQuoteInline = QuoteText;

// SQL that gives the column exactly the source's value. Throws kRefused for a partial JSON update
// or a numeric label that the target lacks, and kCorrupt for a malformed number.
std::string LiteralOf(const client::Column& value, const TargetColumn& column,
                      const Quoter& quote = kQuoteInline);

// The literal for a value that came as bytes. If the bytes are text, it names their character set.
std::string BytesLiteral(const client::Column& value);

// The character set of text that came as bytes; empty for other bytes.
std::string_view CharsetOfBytes(const client::Column& value);

// These build conditions on a column, given the value's `literal`. Equality matches whatever a key
// treats as equal, and ExactMatch only the identical value.
std::string Equality(const client::Column& value, const TargetColumn& column,
                     const std::string& literal);
std::string ExactMatch(const client::Column& value, const TargetColumn& column,
                       const std::string& literal, const Quoter& quote);
inline std::string ExactMatch(const client::Column& value, const TargetColumn& column) {
  return ExactMatch(value, column, LiteralOf(value, column), kQuoteInline);
}

}  // namespace millrace::apply
