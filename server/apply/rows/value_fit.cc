#include "server/apply/rows/value_fit.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include "base/text.h"

namespace millrace::apply {
namespace {

// Of java.sql.Types.
constexpr int32_t kSqlChar = 1;
constexpr int32_t kSqlInteger = 4;
constexpr int32_t kSqlFloat = 7;
constexpr int32_t kSqlDouble = 8;

constexpr size_t kNone = std::string_view::npos;

Fit ExactIf(bool holds) { return holds ? Fit::kExact : Fit::kAltered; }

// The digits after the point, without the zeros at their end.
size_t FractionDigits(std::string_view text) {
  const size_t point = text.find('.');
  return point == kNone ? 0 : text.find_last_not_of('0') - point;
}

// Whether a number column would print the same text, apart from trailing zeros in the fraction.
bool IsPlainNumber(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && text.find_first_not_of("0123456789.") == kNone &&
         (text[0] != '0' || text.size() == 1 || text[1] == '.');
}

// Equal at the precision of the source's column.
bool IsSameNumber(double stored, const client::Column& value) {
  if (value.sql_type == kSqlFloat) return static_cast<float>(stored) == value.AsDouble();
  if (value.sql_type == kSqlDouble) return stored == value.AsDouble();
  const size_t digits = FractionDigits(value.text);
  const std::string_view text = value.text.substr(
      0, std::min(value.text.find('.'), value.text.size()) + (digits > 0 ? digits + 1 : 0));
  return fmt::format("{:.{}f}", stored, digits) == text;
}

double BoundOf(const TargetColumn& column) {
  const double of_type = column.family == TypeFamily::kFloat ? std::numeric_limits<float>::max()
                                                             : std::numeric_limits<double>::max();
  if (column.size == 0) return of_type;
  return std::min(of_type,
                  std::pow(10, column.size - column.scale) - 1 / std::pow(10, column.scale));
}

// What a FLOAT or DOUBLE makes of a number, step by step as the server does it. None if it is out
// of range.
std::optional<double> Stored(double number, const TargetColumn& column) {
  if (column.size > 0) {
    const double unit = std::pow(10, column.scale);
    number = std::floor(number) + std::rint((number - std::floor(number)) * unit) / unit;
  }
  if (std::abs(number) > BoundOf(column)) return std::nullopt;
  return column.family == TypeFamily::kFloat ? static_cast<float>(number) : number;
}

Fit FitToNumber(const client::Column& value, const TargetColumn& column) {
  if (!IsNumber(value) && !IsFloating(value) && !IsPlainNumber(value.text) &&
      value.text != "0000") {
    // Strict mode refuses what is no number at all.
    return ParseNumber<double>(Trim(value.text)) ? Fit::kAltered : Fit::kDoubtful;
  }
  if (column.family == TypeFamily::kFloat || column.family == TypeFamily::kDouble) {
    const std::optional<double> stored =
        Stored(IsFloating(value) ? NumberToStore(value, column) : NumberOrZero<double>(value.text),
               column);
    return ExactIf(stored && IsSameNumber(*stored, value));
  }
  // Two digits would become a year of four.
  if (column.family == TypeFamily::kYear && value.text.size() < 4 && value.text != "0")
    return Fit::kAltered;
  if (!IsFloating(value)) return ExactIf(FractionDigits(value.text) <= column.scale);
  const std::string rounded = fmt::format("{:.{}f}", value.AsDouble(), column.scale);
  return ExactIf(IsSameNumber(NumberOrZero<double>(rounded), value));
}

Fit FitToTime(std::string_view text, const TargetColumn& column) {
  const size_t blank = text.find(' ');
  if (blank != kNone && column.family == TypeFamily::kTime) return Fit::kAltered;
  if (blank != kNone && column.family == TypeFamily::kDate)
    return ExactIf(text.find_first_not_of("0:.", blank + 1) == kNone);
  return ExactIf(FractionDigits(text) <= column.scale);
}

Fit FitToText(const client::Column& value, const TargetColumn& column) {
  if (IsFloating(value)) return Fit::kDoubtful;  // It is printed with as many digits as fit.
  if (value.text.empty()) return Fit::kExact;
  const auto last = static_cast<unsigned char>(value.text.back());
  // In UTF-16LE, the last byte of a blank is 0.
  if (std::isspace(last) == 0 && (last != 0 || !value.is_binary())) return Fit::kExact;
  if (column.family == TypeFamily::kChar && last == ' ' && !value.is_binary())
    return ExactIf(value.sql_type == kSqlChar);
  const bool may_be_cut = value.text.size() > column.size || column.family == TypeFamily::kChar;
  return may_be_cut ? Fit::kDoubtful : Fit::kExact;
}

}  // namespace

bool IsNumber(const client::Column& value) {
  const int32_t type = value.sql_type;
  return type == -7 || type == -6 || type == -5 || (type >= 2 && type <= 5);
}

bool IsFloating(const client::Column& value) {
  return value.sql_type == kSqlFloat || value.sql_type == kSqlDouble;
}

bool IsInvalidEnum(const client::Column& value, const TargetColumn& column) {
  return value.sql_type == kSqlInteger && value.text == "0" && column.type == "enum";
}

bool IsEmptyGeometry(const client::Column& value, const TargetColumn& column) {
  return column.family == TypeFamily::kGeometry && !value.is_null && value.text.empty();
}

bool IsUnknownNumericLabel(std::string_view label, const TargetColumn& column) {
  return !column.labels.empty() && ParseNumber<double>(Trim(label)) &&
         std::ranges::find(column.labels, label) == column.labels.end();
}

double NumberToStore(const client::Column& value, const TargetColumn& column) {
  const double number = value.AsDouble();
  if ((column.family != TypeFamily::kFloat && column.family != TypeFamily::kDouble) ||
      column.size == 0) {
    return number;
  }
  // The fraction of a negative number is counted from the integer below it.
  const double base = number < 0 ? std::max(-number, 0.5) : number;
  const double step = std::nextafter(base, std::numeric_limits<double>::infinity()) - base;
  for (const double candidate : {number, std::clamp(number, -BoundOf(column), BoundOf(column)),
                                 number + step, number - step}) {
    if (Stored(candidate, column) == number) return candidate;
  }
  return number;
}

Fit FitOf(const client::Column& value, const TargetColumn& column) {
  using enum TypeFamily;
  // A NOT NULL column of TIMESTAMP or with AUTO_INCREMENT would silently replace a NULL.
  if (value.is_null) return ExactIf(column.nullable);
  switch (column.family) {
    case kExactNumber:
      if (IsNumber(value)) return ExactIf(FractionDigits(value.text) <= column.scale);
      [[fallthrough]];
    case kYear:
    case kFloat:
    case kDouble:
      return FitToNumber(value, column);
    case kDate:
    case kTime:
    case kDateTime:
    case kTimestamp:
      return FitToTime(value.text, column);
    case kChar:
    case kText:
      return FitToText(value, column);
    case kBinary:
      return ExactIf(value.AsBytes().size() >= column.size);
    case kGeometry:
      return value.text.empty() ? Fit::kLax : Fit::kExact;
    case kOther:
      break;
  }
  if (IsInvalidEnum(value, column)) return Fit::kLax;
  return ExactIf(IsNumber(value) || !IsUnknownNumericLabel(value.text, column));
}

}  // namespace millrace::apply
