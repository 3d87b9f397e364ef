#pragma once

#include <optional>
#include <set>
#include <vector>

#include "server/apply/target/target_session.h"
#include "tsdb/table.h"

namespace millrace::apply {

using mysql::QuoteTable;
using mysql::TableCondition;

// TypeFamily groups column types by how a server converts a value to them.
enum class TypeFamily {
  kOther,
  kExactNumber,
  kYear,
  kFloat,
  kDouble,
  kDate,
  kTime,
  kDateTime,
  kTimestamp,
  kChar,
  kText,
  kBinary,
  kGeometry,
};

// A TargetColumn is a column as the target's information_schema describes it.
struct TargetColumn {
  std::string name;
  std::string quoted;
  std::string type;     // Such as "varchar".
  std::string charset;  // Empty unless it holds text.
  std::string collation;
  std::string definition;  // Such as "varchar(9)".
  std::vector<std::string> labels;
  bool nullable = false;
  bool generated = false;
  bool updates_itself = false;  // ON UPDATE CURRENT_TIMESTAMP.
  bool is_virtual = false;
  bool has_json_table = false;  // The target has the function JSON_TABLE.
  TypeFamily family = TypeFamily::kOther;
  size_t size = 0;             // Digits, or bytes, or the characters that are sure to fit.
  size_t scale = 0;            // Digits after the point; no limit for FLOAT or DOUBLE of size 0.
  std::string expression;      // Of a generated column.
  std::vector<size_t> inputs;  // The columns that the expression reads, directly or not.

  bool is_temporal() const {
    return family >= TypeFamily::kDate && family <= TypeFamily::kTimestamp;
  }
  bool is_numeric() const {
    return family >= TypeFamily::kExactNumber && family <= TypeFamily::kDouble;
  }
};

// A TargetKey is a unique key, or either end of a foreign key.
struct TargetKey {
  struct Part {
    size_t column;
    size_t prefix = 0;  // The length of a prefix key; 0 for the whole column.
  };

  uint64_t id = 0;        // The same at both ends of a foreign key.
  uint64_t table_id = 0;  // For a foreign key, the parent's id.
  std::vector<Part> parts;
  bool refers = false;  // It is the child's end.
  bool cascades_on_update = false;
};

// A Period is the ROW START and ROW END columns of a system-versioned table.
struct Period {
  size_t start;
  size_t end;
};

// TargetTable is a table's definition on the target. Threads share it, read-only, via the Catalog.
struct TargetTable {
  tsdb::TableName name;
  std::string quoted;
  uint64_t id = 0;
  std::vector<TargetColumn> columns;
  std::vector<size_t> locator;  // Finds a row: the primary key, else a NOT NULL unique one.
  std::vector<TargetKey> keys;  // The locator's key comes first.
  size_t unique_keys = 0;       // The number of unique keys, which lead `keys`.
  // Generated columns that are stored or indexed, and whose values depend on the writing session.
  std::vector<size_t> session_columns;
  // The other stored generated columns, if the table has a locator. They are compared with the
  // source's values, since another server version may compute them differently.
  std::vector<size_t> checked_columns;
  std::optional<Period> period;
  bool is_sequence = false;
  bool has_functional_key = false;  // Or any other link between rows that no row image shows.
  bool has_float_key = false;
  bool cascades_on_delete = false;
  // These two describe the table as a child: whether a foreign key has ON DELETE CASCADE, and the
  // columns of each key that has ON DELETE SET NULL.
  bool is_deleted_by_cascade = false;
  std::vector<std::vector<TargetKey::Part>> nulled_keys;
  bool is_transactional = true;
  bool is_union = false;  // A MERGE table, whose rows are those of others.
  bool is_mariadb = false;
  bool lacks_replace = false;  // MariaDB refuses REPLACE with a key WITHOUT OVERLAPS.
  bool is_in_memory = false;   // A restart of the target empties it.
  bool has_triggers = false;
  bool has_foreign_keys = false;  // At either end.

  std::optional<size_t> Find(std::string_view column) const;
  // Whether its changes can be folded: only each row's last state matters, and it has just one key.
  bool is_plain() const {
    return !locator.empty() && keys.size() == 1 && !has_functional_key && !has_foreign_keys &&
           !has_triggers && is_transactional && !has_float_key;
  }
};

// A hash that identifies a table, or some of its columns, ignoring case.
uint64_t IdOf(const tsdb::TableName& table, const std::vector<std::string>& columns = {});

// Reads all but the foreign keys, which the Catalog adds. Returns nothing for a missing table.
std::optional<TargetTable> ReadTable(mysql::SqlConnection& sql, const tsdb::TableName& name);
// The tables and views for which `condition` holds in information_schema.tables.
std::set<tsdb::TableName> TablesWhere(mysql::SqlConnection& sql, const std::string& condition);
bool HasTable(tsdb::SqlSession& sql, const tsdb::TableName& name);  // A view counts too.
bool HasRows(mysql::SqlConnection& sql, const tsdb::TableName& name);

// Names a table in millrace_apply by `prefix` and a digest of `key`.
tsdb::TableName HashedTableName(std::string_view prefix, std::string_view key);
// The table in which Staging builds the replacement of `table`.
inline tsdb::TableName StagingNameOf(const tsdb::TableName& table) {
  return HashedTableName("new_", QuoteTable(table));
}

}  // namespace millrace::apply
