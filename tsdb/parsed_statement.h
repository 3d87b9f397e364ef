#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tsdb/statement.h"
#include "tsdb/table.h"

namespace millrace::tsdb {

// What the options of a table or database name; "" for the keyword DEFAULT. Only 5.7 lets them
// disagree.
using Charsets = std::set<std::string>;

// A column as DDL gives it, before it meets its table.
struct ColumnDefinition {
  Column column;  // A text column's charset is empty if it is to be inherited.
  std::optional<uint32_t> blob_length;  // The n of TEXT(n) or BLOB(n), which picks the size.
};

// A column of CREATE TABLE, or an ADD, CHANGE or MODIFY of one.
struct ColumnClause {
  ColumnDefinition definition;
  std::string old_name;  // Empty for a new column.
  bool first = false;
  std::string after;
};

// An ALTER COLUMN, which sets a default or the visibility.
struct ColumnSetting {
  std::string name;
  std::optional<bool> invisible;
};

// What CREATE TABLE or ALTER TABLE does to a table; the former starts from an empty one.
struct TableChange {
  std::vector<ColumnClause> columns;
  std::vector<std::string> dropped_columns;
  std::vector<std::pair<std::string, std::string>> renamed_columns;  // Old and new name.
  std::vector<ColumnSetting> settings;
  bool drops_primary_key = false;
  std::vector<std::string> primary_key;  // The columns of a new one.
  Charsets charsets;                     // The new default.
  bool converts = false;                 // CONVERT TO that default.
  std::optional<Engine> engine;
  std::optional<bool> partitioned;
};

struct ParsedStatement {
  StatementSummary summary;
  // What was not understood, if anything. Only `summary` and `table` then count.
  std::string problem;

  TableName table;  // Of CREATE TABLE, ALTER TABLE and the index statements.
  TableChange change;
  std::optional<TableName> like;
  std::vector<std::pair<TableName, TableName>> renames;  // From and to, in order.
  std::vector<TableName> views;
  bool drops_views = false;
  bool if_not_exists = false;
  bool only_inspects = false;  // Such as ANALYZE PARTITION, which is logged even if it is refused.
  bool starts_transaction = false;  // How 8.0 marks the CREATE TABLE of a CREATE ... SELECT.
  Charsets database_charsets;
};

inline bool IsBefore80(const Statement& statement) {
  return statement.server_version != 0 && statement.server_version < 80000;
}

// Never throws, whatever the text.
ParsedStatement Parse(const Statement& statement);

}  // namespace millrace::tsdb
