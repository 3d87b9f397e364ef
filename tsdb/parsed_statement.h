#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tsdb/statement.h"
#include "tsdb/table.h"

namespace millrace::tsdb {

// A column as DDL gives it, before it meets its table.
struct ColumnDefinition {
  Column column;             // A text column's charset is empty if it is to be inherited.
  uint32_t blob_length = 0;  // The n of TEXT(n) or BLOB(n), which picks the size.
};

// A column of CREATE TABLE, or an ADD, CHANGE or MODIFY of one.
struct ColumnClause {
  ColumnDefinition definition;
  std::string old_name;  // Empty for a new column.
  bool first = false;
  std::string after;
};

// What CREATE TABLE or ALTER TABLE does to a table; the former starts from an empty one.
struct TableChange {
  std::vector<ColumnClause> columns;
  std::vector<std::string> dropped_columns;
  std::vector<std::pair<std::string, std::string>> renamed_columns;  // Old and new name.
  std::vector<std::string> required_columns;  // Named by clauses that leave them as they are.
  bool drops_primary_key = false;
  std::vector<std::string> primary_key;  // The columns of a new one.
  std::optional<std::string> charset;    // A new default; empty for the keyword DEFAULT.
  bool converts = false;                 // CONVERT TO `charset`.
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
  bool names_engine = false;
  bool starts_transaction = false;  // How 8.0 marks the CREATE TABLE of a CREATE ... SELECT.
  std::optional<std::string> database_charset;  // Empty for the keyword DEFAULT.
};

// Never throws, whatever the text.
ParsedStatement Parse(const Statement& statement);

}  // namespace millrace::tsdb
