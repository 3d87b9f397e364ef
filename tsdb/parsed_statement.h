#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tsdb/statement.h"
#include "tsdb/table.h"

// This header defines what the DDL parser makes of a statement. Schema::Apply then applies that.

namespace millrace::tsdb {

// The character sets that the options of a table or database name; "" for the keyword DEFAULT. Only
// MySQL 5.7 accepts options that disagree.
using Charsets = std::set<std::string>;

// A column as DDL spells it, before the table's defaults are applied.
struct ColumnDefinition {
  // A text column's charset is empty if it is to be inherited. Its inputs are all the names in its
  // expression, some of which may not be columns.
  Column column;
  std::optional<uint32_t> blob_length;  // The n of TEXT(n) or BLOB(n), which picks the size.
  bool is_unique = false;
  bool not_null = false;
  bool is_versioned = false;  // WITH SYSTEM VERSIONING, which makes a new table versioned too.
};

// A column of CREATE TABLE, or an ADD, CHANGE or MODIFY of one.
struct ColumnClause {
  ColumnDefinition definition;
  std::string old_name;  // Empty for a new column.
  bool first = false;
  std::string after;
  bool conditional = false;  // IF NOT EXISTS for a new column, else IF EXISTS.
};

// The server prints types in lower case, and keys on lines of their own.
inline bool IsHandWritten(const ColumnClause& clause) {
  const Column& column = clause.definition.column;
  const bool has_capital = column.type_text[0] >= 'A' && column.type_text[0] <= 'Z';
  return has_capital || column.in_primary_key || clause.definition.is_unique;
}

// An ALTER COLUMN, which sets a default or the visibility.
struct ColumnSetting {
  std::string name;
  std::optional<bool> invisible;
  std::optional<std::vector<std::string>> default_inputs;  // If it sets or drops the default.
  bool if_exists = false;
};

// A DROP COLUMN, or a RENAME COLUMN if it has a new name.
struct ColumnRemoval {
  std::string name;
  std::string new_name;
  bool if_exists = false;
};

// What CREATE TABLE or ALTER TABLE does to a table; the former starts from an empty one.
struct TableChange {
  std::vector<ColumnClause> columns;
  std::vector<ColumnRemoval> removals;
  std::vector<ColumnSetting> settings;
  bool drops_primary_key = false;
  std::vector<std::string> primary_key;  // The columns of a new primary key.
  Charsets charsets;                     // The new default.
  bool converts = false;                 // CONVERT TO that default.
  std::optional<Engine> engine;
  std::string engine_name;  // In lower case.
  std::optional<bool> partitioned;

  // The rest is MariaDB's.
  bool key_if_not_exists = false;                           // Of `primary_key`.
  std::string key_period;                                   // That key's WITHOUT OVERLAPS period.
  std::map<std::string, std::vector<std::string>> periods;  // Their columns, by folded name.
  uint32_t hash_keys = 0;
  uint32_t other_unique_keys = 0;  // Not counting those declared in `columns`.
  bool has_collate_option = false;
  std::optional<bool> versioned;
  std::optional<bool> is_sequence;
};

// What an ALTER TABLE does to stored rows, apart from changing their columns.
enum class StorageChange {
  kNone,
  kDropsPartitions,
  kTruncatesPartitions,
  kReorganizesPartitions,
  kReplacesTablespace,  // DISCARD or IMPORT, also of partitions.
};

struct ParsedStatement {
  StatementSummary summary;
  // What was not understood, if anything. If it is set, only `summary` and `table` are valid.
  std::string problem;

  TableName table;  // Of CREATE TABLE, ALTER TABLE and the index statements.
  TableChange change;
  std::optional<TableName> like;
  std::vector<std::pair<TableName, TableName>> renames;  // From and to, in order.
  std::vector<TableName> views;
  bool drops_views = false;
  bool if_not_exists = false;
  bool if_exists = false;  // Of ALTER and RENAME.
  bool or_replace = false;
  bool ignores_errors = false;  // ALTER IGNORE, which deletes the rows that do not fit.
  StorageChange storage = StorageChange::kNone;
  std::vector<std::string> partitions;  // Those that `storage` is about.
  bool drops_sequences = false;
  std::optional<TableName> split_off;  // By CONVERT PARTITION.
  std::optional<TableName> absorbed;   // By CONVERT TABLE.
  bool only_inspects = false;  // Such as ANALYZE PARTITION, which is logged even if it is refused.
  bool starts_transaction = false;  // How 8.0 marks the CREATE TABLE of a CREATE ... SELECT.
  Charsets database_charsets;
};

inline bool IsBefore80(const Statement& statement) {
  return statement.server_version != 0 && statement.server_version < 80000;
}

inline bool IsMariaDb(const Statement& statement) { return IsMariaDb(statement.server_version); }

// Never throws, whatever the text.
ParsedStatement Parse(const Statement& statement);

}  // namespace millrace::tsdb
