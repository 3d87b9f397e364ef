#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::client {

// Decimal is an exact number: `digits` times 10 to the power of minus `scale`.
struct Decimal {
  bool negative = false;
  std::string digits;  // Without leading zeros; "0" for zero.
  size_t scale = 0;

  bool operator==(const Decimal&) const = default;
};

// Column is one value of a row image. Its views are valid as long as the Change is.
struct Column {
  std::string_view name;
  std::string_view mysql_type;  // Such as "decimal(10,2)".
  std::string_view text;        // Empty for NULL.
  uint32_t index = 0;           // Its position in the table.
  int32_t sql_type = 0;         // A constant of java.sql.Types.
  bool is_key = false;
  bool updated = false;
  bool is_null = false;

  bool is_binary() const { return sql_type == 2004 && !is_set(); }
  bool is_enum() const;
  bool is_set() const;

  // These throw kInvalid for NULL, or for a value of another kind or out of range. The message
  // names the column, never the value.
  int64_t AsInt64() const;
  uint64_t AsUint64() const;
  double AsDouble() const;
  Decimal AsDecimal() const;
  std::string AsBytes() const;    // A binary column's bytes, or any other's UTF-8 text.
  std::string EnumLabel() const;  // Empty for the invalid value.
  std::vector<std::string> SetLabels() const;
};

// The labels in a type such as "enum('a','it''s')", where a backslash is no escape.
std::vector<std::string> LabelsOf(std::string_view mysql_type);

}  // namespace millrace::client
