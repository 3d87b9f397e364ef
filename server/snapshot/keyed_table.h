#pragma once

#include <memory>

#include "server/mysql/row_session.h"
#include "server/rows/row_layout.h"
#include "tsdb/table.h"

namespace millrace::snapshot {

// MySQL's own schemas are never loaded or compared.
bool IsSystemSchema(std::string_view database);

// Returns the column that ends a row's period, or null if the table is not system-versioned.
const tsdb::Column* RowEndOf(const tsdb::Table& table);

// Survey lists the source's tables that `wanted` picks, and estimates their rows. Of throws
// kRefused unless binlog_row_image is FULL.
struct Survey {
  std::vector<tsdb::TableName> tables;
  std::vector<tsdb::TableName> sequences;
  uint64_t rows = 0;

  static Survey Of(mysql::RowSession& session,
                   const std::function<bool(const tsdb::TableName&)>& wanted);
};

// Throws kInvalid unless `where` is one expression that parentheses can hold.
void CheckCondition(const std::string& where);
// Throws unless the live table has a key, and the source accepts `where` for it.
void CheckCondition(mysql::RowSession& session, const tsdb::TableName& name,
                    const std::string& where);

// The columns of the live table's key, as a KeyedTable would choose it; none if it has no key.
std::vector<std::string> ReadKeyColumns(mysql::RowSession& session, const tsdb::TableName& name);

// Which rows of a system-versioned table are read. With kAll, the key includes the period's end.
enum class Versions { kAll, kCurrent };

// KeyedTable builds the SQL that reads a table in the order of its primary key, or else of a unique
// key without NULLs. It is an immutable value, which any thread may read. A "packed key" is a key's
// selected values as a row of the text protocol; one that does not fit the key throws kRefused.
class KeyedTable {
 public:
  // Reads the key from the live table. Throws kRefused if `model` lacks one of its columns.
  KeyedTable(mysql::RowSession& session, std::shared_ptr<const tsdb::Table> model,
             Versions versions = Versions::kAll);

  const tsdb::Table& model() const { return *model_; }
  // Indexes of the model's columns; empty if the table has no key.
  const std::vector<size_t>& key() const { return key_; }
  const std::string& signature() const { return signature_; }

  // These return pieces of SQL. Those from SelectKey on need a key.
  const std::string& quoted_name() const { return quoted_name_; }
  std::string From() const;  // Includes the index hint.
  // Selects a value for each column: NULL where neither the key nor `layout` needs one.
  std::string Select(const rows::RowLayout& layout) const;
  std::string SelectKey() const;  // Selects packed keys.
  std::string OrderBy() const;
  std::string After(std::string_view packed_key) const;  // TRUE for an empty key, as is UpTo.
  std::string UpTo(std::string_view packed_key) const;
  std::string Equals(std::string_view packed_key) const;

  // Returns the packed key of a row that has a value for each of the model's columns.
  std::string KeyOf(std::string_view row) const;

 private:
  std::vector<std::string> Literals(std::string_view packed_key) const;
  std::string Compare(size_t part, char relation, const std::string& literal) const;
  std::string Beyond(std::string_view packed_key, bool later) const;

  std::shared_ptr<const tsdb::Table> model_;
  std::string quoted_name_;
  bool has_history_;
  bool is_primary_ = false;
  std::vector<size_t> key_;
  std::vector<bool> descends_;
  std::vector<size_t> labels_;  // How many ENUM or SET labels each part of the key has.
  std::string signature_;
};

// Throws kRefused, naming the table, if a snapshot cannot load it, or cannot apply a condition.
void RequireLoadable(const KeyedTable& table, bool has_condition);

}  // namespace millrace::snapshot
