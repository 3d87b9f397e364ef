#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

// This header defines the model of a table: its columns and their types at one point of the binlog.

namespace millrace::tsdb {

struct TableName {
  std::string database;
  std::string table;

  std::string ToString() const { return database + "." + table; }
  auto operator<=>(const TableName&) const = default;
};

// A type with its aliases resolved. Binary strings are kChar, kVarchar and the four blob sizes
// with the character set "binary"; the TEXT types are the blob sizes with any other.
// Checkpoints store these numbers, so a new type goes last.
enum class ColumnType : uint8_t {
  kTinyInt,
  kSmallInt,
  kMediumInt,
  kInt,
  kBigInt,
  kDecimal,
  kFloat,
  kDouble,
  kBit,
  kDate,
  kDateTime,
  kTimestamp,
  kTime,
  kYear,
  kChar,
  kVarchar,
  kTinyBlob,
  kBlob,
  kMediumBlob,
  kLongBlob,
  kEnum,
  kSet,
  kJson,
  kGeometry,
  kVector,
  kUuid,  // This and the next two are MariaDB's.
  kInet4,
  kInet6,
};

// Whether a column of this type has a character set, which may be "binary".
constexpr bool HasCharset(ColumnType type) {
  return type >= ColumnType::kChar && type <= ColumnType::kSet;
}

// All text is UTF-8.
struct Column {
  std::string name;
  ColumnType type = ColumnType::kInt;
  std::string type_text;  // Canal's mysqlType: the type as its DDL spelt it.
  std::string charset;    // Of strings, blobs, ENUM and SET, as tsdb/charset.h names it.
  uint32_t length = 0;    // Characters of CHAR and VARCHAR, digits of DECIMAL, bits of BIT.
  uint32_t scale = 0;     // Fraction digits of DECIMAL, DATETIME, TIMESTAMP and TIME.
  bool is_unsigned = false;
  bool in_primary_key = false;
  bool invisible = false;
  bool auto_increment = false;
  // The period of a system-versioned table, whose primary key always has one of the two.
  bool is_row_start = false;
  bool is_row_end = false;
  // These two are valid only if Table::inputs_known.
  bool is_generated = false;
  // The other columns that its generation or DEFAULT expression names, spelt and ordered as in the
  // table. A keyword that is also a column's name, such as DAY, counts as that column.
  std::vector<std::string> inputs;

  bool operator==(const Column&) const = default;
};

enum class Engine : uint8_t { kUnknown, kInnoDb, kOther };

// What determines the hidden columns that MariaDB adds to a table.
struct MariaDbTraits {
  bool is_sequence = false;
  bool implicit_period = false;  // The last two columns are system versioning's own.
  // How many unique keys were declared, with USING HASH and without. Some may have been dropped.
  uint32_t hash_keys = 0;
  uint32_t other_unique_keys = 0;

  bool operator==(const MariaDbTraits&) const = default;
};

struct Table {
  TableName name;
  std::vector<Column> columns;  // In the order of the row images, invisible ones included.
  // Why the definition is not known; empty if it is. An unknown table has no columns.
  std::string unknown_reason;
  std::string charset;  // What a new text column inherits; empty if that is not known.
  // These decide whether a generated invisible primary key stays the first column.
  Engine engine = Engine::kUnknown;
  bool partitioned = false;
  MariaDbTraits mariadb;
  // False if the columns' expressions were never seen, as in a table map or an older checkpoint.
  // ALTER, RENAME and LIKE keep it; a CREATE TABLE with columns makes it true.
  bool inputs_known = false;

  bool known() const { return unknown_reason.empty(); }
  bool has_primary_key() const { return std::ranges::any_of(columns, &Column::in_primary_key); }
  bool operator==(const Table&) const = default;
};

}  // namespace millrace::tsdb
