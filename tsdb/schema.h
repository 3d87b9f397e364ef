#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tsdb/statement.h"
#include "tsdb/table.h"

namespace millrace::tsdb {

// The definitions of all tables of a source at one point of its binlog. No I/O; not thread-safe.
class Schema {
 public:
  // `fold_names` is whether the source's lower_case_table_names is not 0.
  explicit Schema(bool fold_names = false);

  bool fold_names() const;

  // Null if there is no such table. A table is immutable: any change makes a new object.
  std::shared_ptr<const Table> Find(const TableName& name) const;
  std::vector<std::shared_ptr<const Table>> Tables() const;  // Ordered by name.

  // Applies a statement that the source has executed. Never throws: what is not understood, or
  // does not fit the model, leaves the tables that it may have shaped unknown.
  void Apply(const Statement& statement);

  // Sets a database's default character set; empty means unknown.
  void DefineDatabase(const std::string& name, const std::string& charset);
  // Replaces a table by what a CREATE TABLE, such as that of SHOW CREATE TABLE, says of it.
  void DefineTable(const TableName& name, const Statement& create);
  void MarkUnknown(const TableName& name, const std::string& reason);
  void Remove(const TableName& name);

  // The versioned form that a checkpoint stores; equal schemas give equal bytes.
  std::string Serialize() const;
  static Schema Deserialize(std::string_view bytes);  // Throws kCorrupt.
};

}  // namespace millrace::tsdb
