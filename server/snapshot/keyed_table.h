#pragma once

#include <memory>

#include "server/mysql/row_session.h"
#include "server/rows/row_layout.h"
#include "tsdb/table.h"

namespace millrace::snapshot {

// MySQL's own schemas are never loaded or compared.
bool IsSystemSchema(std::string_view database);

// The condition that picks a table's rows in information_schema.
std::string Naming(const tsdb::TableName& name);

// Null unless the table is system-versioned.
const tsdb::Column* RowEndOf(const tsdb::Table& table);

// Lists the tables that `wanted` picks, and estimates their rows. Throws kRefused if the source's
// row images are not full.
struct Survey {
  std::vector<tsdb::TableName> tables;
  std::vector<tsdb::TableName> sequences;
  uint64_t rows = 0;

  static Survey Of(mysql::RowSession& session,
                   const std::function<bool(const tsdb::TableName&)>& wanted);
};

// Throws kInvalid unless `where` is one expression that parentheses can hold.
void CheckCondition(const std::string& where);
// Throws unless the live table has a key, and the source takes `where` for it.
void CheckCondition(mysql::RowSession& session, const tsdb::TableName& name,
                    const std::string& where);

// Which rows of a system-versioned table count. With all, the key has the end of the period.
enum class Versions { kAll, kCurrent };

// A table with the key that orders its rows: the primary one, else a unique one without NULLs. A
// packed key is the selected values of its parts, as a row of the text protocol.
class KeyedTable {
 public:
  // Takes the key from the live table. Throws kRefused if the model lacks a part.
  KeyedTable(mysql::RowSession& session, std::shared_ptr<const tsdb::Table> model,
             Versions versions = Versions::kAll);

  const tsdb::Table& model() const { return *model_; }
  // Columns of the model; empty if there is none.
  const std::vector<size_t>& key() const { return key_; }
  const std::string& signature() const { return signature_; }

  // Pieces of SQL. Those from SelectKey on need a key.
  const std::string& quoted_name() const { return quoted_name_; }
  std::string From() const;  // With the index to take.
  // Its rows have a value for each column; NULL where neither the key nor `layout` needs one.
  std::string Select(const rows::RowLayout& layout) const;
  std::string SelectKey() const;  // Its rows are packed keys.
  std::string OrderBy() const;
  std::string After(std::string_view packed_key) const;  // TRUE for an empty one, as the next is.
  std::string UpTo(std::string_view packed_key) const;
  std::string Equals(std::string_view packed_key) const;

  // From a row that has a value for each of the model's columns.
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
  std::vector<size_t> labels_;  // How many each part has.
  std::string signature_;
};

// Throws kRefused, naming the table, if a snapshot cannot take it, or not with a condition.
void RequireLoadable(const KeyedTable& table, bool has_condition);

}  // namespace millrace::snapshot
