#pragma once

#include "client/column.h"
#include "server/apply/target/target_table.h"

// Even in strict mode, a server rounds fractions, drops trailing blanks and pads bytes to fit a
// column. These functions foresee that.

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
// What a NOT NULL column has by default. No literal gives it.
bool IsEmptyGeometry(const client::Column& value, const TargetColumn& column);
bool IsUnknownNumericLabel(std::string_view label, const TargetColumn& column);

// What to send for a floating-point value. That is the value itself, unless a FLOAT(M,D) or
// DOUBLE(M,D) gets it only by rounding a neighbour: the 1e8 in a FLOAT(10,2) is out of its range.
double NumberToStore(const client::Column& value, const TargetColumn& column);

}  // namespace millrace::apply
