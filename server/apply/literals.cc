#include "server/apply/literals.h"

#include <algorithm>

#include "proto/error.h"
#include "proto/exact.h"
#include "server/apply/json_literal.h"

namespace millrace::apply {
namespace {

// Of java.sql.Types.
constexpr int32_t kSqlFloat = 7;
constexpr int32_t kSqlDouble = 8;

bool IsNumber(const client::Column& value) {
  const int32_t type = value.sql_type;
  return type == -7 || type == -6 || type == -5 || (type >= 2 && type <= 5);
}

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

// A server shows what lies beyond its own character set as '?', so such labels count as equal.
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
                      return a == b || (has_mark && is_doubtful(a) && is_doubtful(b));
                    });
}

}  // namespace

bool IsInvalidEnum(const client::Column& value) { return value.text == "0" && value.is_enum(); }

std::string BytesLiteral(const client::Column& value) {
  const size_t mark = value.mysql_type.rfind(exact::kCharsetMark);
  if (mark == std::string_view::npos) return tsdb::SqlBytes(value.AsBytes());
  const std::string_view charset = value.mysql_type.substr(mark + exact::kCharsetMark.size());
  if (charset.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != std::string_view::npos) {
    Fail(ErrorKind::kCorrupt, "the column {} names no character set", value.name);
  }
  return fmt::format("_{} {}", charset, tsdb::SqlBytes(value.AsBytes()));
}

std::string LiteralOf(const client::Column& value, const TargetColumn& column,
                      const Quoter& quote) {
  if (value.is_null) return "NULL";
  if (value.is_enum() || value.is_set()) {
    const bool takes_labels = !column.charset.empty() && !NumbersLabelsAlike(value, column);
    if (!takes_labels) return Digits(value);
    return quote(value.is_enum() ? value.EnumLabel() : Join(value.SetLabels(), ","));
  }
  if (IsNumber(value) || IsOfType(value, "year")) return Digits(value);
  // With an exponent MySQL takes it as a double, which holds any float exactly.
  if (value.sql_type == kSqlFloat || value.sql_type == kSqlDouble)
    return fmt::format("{:.16e}", value.AsDouble());
  if (value.is_binary()) return BytesLiteral(value);
  if (!IsOfType(value, "json") || value.sql_type == 2005) return quote(value.text);
  if (value.text.starts_with("JSON_")) {
    Fail(ErrorKind::kRefused,
         "the binlog has only an edit of the JSON in {}; use binlog_row_image=FULL, or unset "
         "binlog_row_value_options",
         value.name);
  }
  return column.type == "json" ? JsonLiteral(value.text, quote) : quote(PlainJson(value.text));
}

std::string ExactMatch(const client::Column& value, const TargetColumn& column,
                       const Quoter& quote) {
  if (value.is_null) return column.quoted + " IS NULL";
  const std::string literal = LiteralOf(value, column, quote);
  if (column.type == "json") {
    return fmt::format("CAST({} AS BINARY) = CAST({} AS BINARY)", column.quoted,
                       JsonLiteral(WithTimesAsStrings(value.text), quote));
  }
  if ((value.sql_type == kSqlFloat || value.sql_type == kSqlDouble) && value.AsDouble() == 0) {
    // The angle tells the two zeros apart.
    return fmt::format("{0} = 0 AND ATAN2({0}, -1) = ATAN2({1}, -1)", column.quoted, literal);
  }
  if (column.type == "set" && !literal.starts_with('\'')) {  // Its 64th member makes it negative.
    return fmt::format("({} | 0) = {}", column.quoted, literal);
  }
  if (column.charset.empty() || !(literal.starts_with('\'') || literal.starts_with('_')))
    return column.quoted + " = " + literal;
  // The first half lets an index serve.
  return fmt::format("{0} = {1} AND CAST({0} AS BINARY) = CAST(CONVERT({1} USING {2}) AS BINARY)",
                     column.quoted, literal, QuoteName(column.charset));
}

}  // namespace millrace::apply
