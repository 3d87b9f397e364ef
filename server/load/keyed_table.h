#pragma once

#include <memory>

#include "server/load/row_session.h"
#include "tsdb/table.h"

namespace millrace::load {

// MySQL's own schemas are never loaded or compared.
bool IsSystemSchema(std::string_view database);

// Checks the tables that `wanted` picks, and estimates their rows. Throws kRefused, naming them, if
// some have no key, or if the source's row images are not full.
struct Survey {
  std::vector<tsdb::TableName> tables;
  uint64_t rows = 0;

  static Survey Of(RowSession& session, const std::function<bool(const tsdb::TableName&)>& wanted);
};

// Throws kInvalid unless `where` is one expression that parentheses can hold.
void CheckCondition(const std::string& where);

// A table with the key that orders its rows: the primary one, else a unique one without NULLs. A
// packed key is the selected values of its parts, as a row of the text protocol.
class KeyedTable {
 public:
  // Takes the key from the live table. Throws kRefused if there is none, or the model lacks a part.
  KeyedTable(RowSession& session, std::shared_ptr<const tsdb::Table> model);

  const tsdb::Table& model() const { return *model_; }
  const std::vector<size_t>& key() const { return key_; }  // Columns of the model.
  const std::string& signature() const { return signature_; }

  // Pieces of SQL.
  const std::string& quoted_name() const { return quoted_name_; }
  std::string From() const;       // With the index to take.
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
  bool is_primary_ = false;
  std::vector<size_t> key_;
  std::vector<bool> descends_;
  std::vector<size_t> labels_;  // How many each part has.
  std::string signature_;
};

}  // namespace millrace::load
