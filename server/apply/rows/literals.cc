#include "server/apply/rows/literals.h"

#include <algorithm>

#include "base/error.h"
#include "proto/exact.h"
#include "server/apply/rows/json_literal.h"
#include "server/apply/rows/refused_row.h"
#include "server/apply/rows/value_fit.h"
#include "server/rows/charset_decoder.h"

namespace millrace::apply {
namespace {

bool IsOfType(const client::Column& value, std::string_view name) {
  return EqualsIgnoringCase(value.mysql_type.substr(0, name.size()), name);
}

std::string Digits(const client::Column& value) {
  if (value.text.empty() ||
      value.text.find_first_not_of("0123456789.-") != std::string_view::npos ||
      value.text.find('-', 1) != std::string_view::npos) {
    Fail(ErrorKind::kCorrupt, "the column {} holds no number", value.name);
  }
  return std::string(value.text);
}

// Whether CONVERT TO may have turned the label `declared` into `shown`. MySQL keeps a label's
// bytes, and reads them in the new character set. The target has done so too, but entries still
// carry the label as it was declared.
bool MayBeGarbled(const std::string& declared, const std::string& shown,
                  const std::string& charset) {
  const bool is_wide = charset == "ucs2" || charset.starts_with("utf16") || charset == "utf32";
  const auto beyond_ascii = std::ranges::find_if(declared, [](char c) { return (c & 0x80) != 0; });
  return (is_wide && (shown.empty() || (shown[0] & 0x80) != 0)) ||
         shown.find('\0') != std::string::npos ||
         (beyond_ascii != declared.end() && (shown == std::string(declared.begin(), beyond_ascii) ||
                                             shown == rows::ToUtf8(declared, charset)));
}

// Whether source and target give their labels the same numbers. A server shows characters beyond
// its own character set as '?', so such labels count as equal.
bool NumbersLabelsAlike(const client::Column& value, const TargetColumn& column) {
  if (value.mysql_type == column.definition && column.definition.find('\\') == std::string::npos)
    return true;
  const auto is_doubtful = [](const std::string& label) {
    return std::ranges::any_of(label, [](char c) { return c == '?' || (c & 0x80) != 0; });
  };
  const std::vector<std::string> labels = client::LabelsOf(value.mysql_type);
  return labels.size() <= column.labels.size() &&
         std::equal(labels.begin(), labels.end(), column.labels.begin(),
                    [&](const std::string& a, const std::string& b) {
                      const bool has_mark = (a + b).find('?') != std::string::npos;
                      return a == b || (has_mark && is_doubtful(a) && is_doubtful(b)) ||
                             (std::ranges::count(column.labels, a) == 0 &&
                              MayBeGarbled(a, b, column.charset));
                    });
}

// With an exponent MySQL takes it as a double, which holds any float exactly.
std::string DoubleLiteral(double number) { return fmt::format("{:.16e}", number); }

}  // namespace

std::string_view CharsetOfBytes(const client::Column& value) {
  const size_t mark = value.mysql_type.rfind(exact::kCharsetMark);
  if (mark == std::string_view::npos) return {};
  const std::string_view charset = value.mysql_type.substr(mark + exact::kCharsetMark.size());
  if (charset.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != std::string_view::npos) {
    Fail(ErrorKind::kCorrupt, "the column {} names no character set", value.name);
  }
  return charset;
}

std::string BytesLiteral(const client::Column& value) {
  const std::string_view charset = CharsetOfBytes(value);
  const std::string bytes = tsdb::SqlBytes(value.AsBytes());
  return charset.empty() ? bytes : fmt::format("_{} {}", charset, bytes);
}

std::string LiteralOf(const client::Column& value, const TargetColumn& column,
                      const Quoter& quote) {
  if (value.is_null) return "NULL";
  if (value.is_enum() || value.is_set()) {
    const bool takes_labels = !column.charset.empty() && !NumbersLabelsAlike(value, column);
    if (!takes_labels || IsInvalidEnum(value, column)) return Digits(value);
    const std::string label = value.is_enum() ? value.EnumLabel() : Join(value.SetLabels(), ",");
    // The target would take it for the number of another label.
    if (IsUnknownNumericLabel(label, column))
      throw RowRefused(fmt::format("the target's {} lacks one of the labels; add it", column.name));
    return quote(label);
  }
  if (IsNumber(value) || IsOfType(value, "year")) return Digits(value);
  if (IsFloating(value)) return DoubleLiteral(NumberToStore(value, column));
  if (value.is_binary()) return BytesLiteral(value);
  if (!IsOfType(value, "json") || value.sql_type == 2005) return quote(value.text);
  if (value.text.starts_with("JSON_")) {
    Fail(ErrorKind::kRefused,
         "the binlog has only an edit of the JSON in {}; use binlog_row_image=FULL, or unset "
         "binlog_row_value_options",
         value.name);
  }
  return column.type == "json" ? JsonLiteral(value.text, quote, column.has_json_table)
                               : quote(PlainJson(value.text));
}

std::string Equality(const client::Column& value, const TargetColumn& column,
                     const std::string& literal) {
  if (value.is_null) return column.quoted + " IS NULL";
  // A value that cannot be stored as it is cannot be looked up in an index either.
  if (IsFloating(value) && NumberToStore(value, column) != value.AsDouble())
    return fmt::format("{} + 0e0 = {}", column.quoted, DoubleLiteral(value.AsDouble()));
  return column.quoted + " = " + literal;
}

std::string ExactMatch(const client::Column& value, const TargetColumn& column,
                       const std::string& literal, const Quoter& quote) {
  if (value.is_null) return Equality(value, column, literal);
  if (column.type == "json") {
    return fmt::format("CAST({} AS BINARY) = CAST({} AS BINARY)", column.quoted,
                       JsonLiteral(WithTimesAsStrings(value.text), quote, column.has_json_table));
  }
  if (IsFloating(value) && value.AsDouble() == 0) {
    // ATAN2 tells 0 from -0.
    return fmt::format("{0} = 0 AND ATAN2({0}, -1) = ATAN2({1}, -1)", column.quoted, literal);
  }
  if (column.type == "set" && !literal.starts_with('\'')) {  // Its 64th member makes it negative.
    return fmt::format("({} | 0) = {}", column.quoted, literal);
  }
  if (column.charset.empty() || !(literal.starts_with('\'') || literal.starts_with('_')))
    return Equality(value, column, literal);
  // The first comparison lets the target use an index.
  return fmt::format("{0} = {1} AND CAST({0} AS BINARY) = CAST(CONVERT({1} USING {2}) AS BINARY)",
                     column.quoted, literal, QuoteName(column.charset));
}

}  // namespace millrace::apply
