#pragma once

#include <array>
#include <string_view>

#include "server/rows/value_format.h"
#include "tsdb/table.h"

// This header lists the facts that depend on a column's type alone. A new type needs a row here.

namespace millrace::rows {

// The codes of java.sql.Types.
enum SqlType : int32_t {
  kSqlBit = -7,
  kSqlTinyInt = -6,
  kSqlBigInt = -5,
  kSqlChar = 1,
  kSqlDecimal = 3,
  kSqlInteger = 4,
  kSqlSmallInt = 5,
  kSqlReal = 7,
  kSqlDouble = 8,
  kSqlVarchar = 12,
  kSqlDate = 91,
  kSqlTime = 92,
  kSqlTimestamp = 93,
  kSqlOther = 1111,
  kSqlBlob = 2004,
  kSqlClob = 2005,
};

struct TypeTraits {
  std::string_view name;  // Text and binary strings share one: "varchar", "blob".
  // The codes that Canal's LogEventConvert picks, by ValueClass: plain, wide and NULL. RowLayout
  // replaces them with kSqlBlob for a column that is delivered as bytes.
  std::array<int32_t, 3> sql_type;
  ValueFormat selected;  // How to read the text that a snapshot selects; kDate keeps it as it is.
};

constexpr std::array<int32_t, 3> Always(SqlType code) { return {code, code, code}; }

// In the order of tsdb::ColumnType.
inline constexpr TypeTraits kTypeTraits[] = {
    {"tinyint", {kSqlTinyInt, kSqlSmallInt, kSqlTinyInt}, {Encoding::kSigned, 1}},
    {"smallint", {kSqlSmallInt, kSqlInteger, kSqlSmallInt}, {Encoding::kSigned, 2}},
    {"mediumint", Always(kSqlInteger), {Encoding::kSigned, 3}},
    {"int", {kSqlInteger, kSqlBigInt, kSqlInteger}, {Encoding::kSigned, 4}},
    {"bigint", {kSqlBigInt, kSqlDecimal, kSqlBigInt}, {Encoding::kSigned, 8}},
    {"decimal", Always(kSqlDecimal), {Encoding::kDecimal}},
    {"float", Always(kSqlReal), {Encoding::kFloat}},
    {"double", Always(kSqlDouble), {Encoding::kDouble}},
    {"bit", Always(kSqlBit), {Encoding::kOrdinal}},
    {"date", Always(kSqlDate), {Encoding::kDate}},
    {"datetime", Always(kSqlTimestamp), {Encoding::kDate}},
    {"timestamp", Always(kSqlTimestamp), {Encoding::kTimestamp}},
    {"time", Always(kSqlTime), {Encoding::kDate}},
    {"year", Always(kSqlVarchar), {Encoding::kYear}},
    {"char", Always(kSqlChar), {Encoding::kString}},
    {"varchar", Always(kSqlVarchar), {Encoding::kString}},
    {"tinyblob", Always(kSqlClob), {Encoding::kString}},
    {"blob", Always(kSqlClob), {Encoding::kString}},
    {"mediumblob", Always(kSqlClob), {Encoding::kString}},
    {"longblob", Always(kSqlClob), {Encoding::kString}},
    {"enum", Always(kSqlInteger), {Encoding::kOrdinal}},
    {"set", {kSqlBit, kSqlBit, kSqlBlob}, {Encoding::kOrdinal}},
    {"json", {kSqlVarchar, kSqlVarchar, kSqlOther}, {Encoding::kJson}},
    {"geometry", Always(kSqlBlob), {Encoding::kString}},
    {"vector", Always(kSqlBlob), {Encoding::kString}},
    {"uuid", Always(kSqlVarchar), {Encoding::kDate}},
    {"inet4", Always(kSqlVarchar), {Encoding::kDate}},
    {"inet6", Always(kSqlVarchar), {Encoding::kDate}},
};
static_assert(std::size(kTypeTraits) == static_cast<size_t>(tsdb::ColumnType::kInet6) + 1);

constexpr const TypeTraits& TraitsOf(tsdb::ColumnType type) {
  return kTypeTraits[static_cast<size_t>(type)];
}

constexpr bool IsInteger(tsdb::ColumnType type) { return type <= tsdb::ColumnType::kBigInt; }
constexpr bool HasSign(tsdb::ColumnType type) { return type <= tsdb::ColumnType::kDouble; }

// CHAR, VARCHAR, TEXT and their binary forms.
constexpr bool IsString(tsdb::ColumnType type) {
  return type >= tsdb::ColumnType::kChar && type <= tsdb::ColumnType::kLongBlob;
}

}  // namespace millrace::rows
