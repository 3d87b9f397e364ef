#pragma once

#include "client/column.h"
#include "server/apply/target/target_table.h"

// These functions predict what a column makes of a value. Even in strict mode, a server rounds
// fractions, drops trailing blanks and pads bytes.

namespace millrace::apply {

enum class Fit {
  kExact,     // Strict mode stores it as it is, or refuses it.
  kLax,       // Only a session outside strict mode stores it, with one warning.
  kDoubtful,  // Only reading it back can tell.
  kAltered,   // The column would hold another value.
};

Fit FitOf(const client::Column& value, const TargetColumn& column);

bool IsNumber(const client::Column& value);  // An integer, a decimal, bits, an ENUM or a SET.
bool IsFloating(const client::Column& value);
bool IsInvalidEnum(const client::Column& value, const TargetColumn& column);
// An empty geometry is the implicit default of a NOT NULL column. No literal can produce it.
bool IsEmptyGeometry(const client::Column& value, const TargetColumn& column);
bool IsUnknownNumericLabel(std::string_view label, const TargetColumn& column);

// The number to send for a floating-point value. It is the value itself, unless a FLOAT(M,D) or
// DOUBLE(M,D) can reach that only by rounding a neighbour: a FLOAT(10,2) can hold 1e8, but refuses
// it.
double NumberToStore(const client::Column& value, const TargetColumn& column);

}  // namespace millrace::apply
