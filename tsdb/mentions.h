#pragma once

#include <set>
#include <string>

#include "tsdb/statement.h"

namespace millrace::tsdb {

// Mentions tells what a statement that the parser rejects may have changed, going by the names in
// its text and ignoring case. A text that cannot be split into tokens may concern everything. It is
// an immutable value, and never throws.
class Mentions {
 public:
  explicit Mentions(const Statement& statement);

  // Whether it may have changed the database itself, or any of its tables.
  bool MayConcernDatabase(const std::string& name) const;
  bool MayConcern(const TableName& name) const;
  bool may_rename_table() const { return !is_readable_ || renames_table_; }

 private:
  bool Has(const std::string& name) const;

  std::set<std::string> names_;  // Folded, with the default database.
  bool is_readable_;
  bool is_about_databases_ = false;
  bool renames_table_ = false;
};

}  // namespace millrace::tsdb
