#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tsdb/statement.h"
#include "tsdb/table.h"

namespace millrace::tsdb {

struct ParsedStatement;

// Schema holds the definitions of all of a source's tables at one point of its binlog: the "model".
// It is a value that does no I/O and has no lock, and each History owns one. DDL that it cannot
// follow does not throw, but marks the tables as unknown.
class Schema {
 public:
  // `fold_names` is whether the source's lower_case_table_names is not 0.
  explicit Schema(bool fold_names = false) : fold_names_(fold_names) {}

  bool fold_names() const { return fold_names_; }
  // A name as the schema keeps it: in lower case if fold_names().
  std::string Fold(const std::string& name) const;
  TableName Fold(const TableName& name) const;

  // Null if there is no such table. A table is immutable: any change makes a new object.
  std::shared_ptr<const Table> Find(const TableName& name) const;
  std::vector<std::shared_ptr<const Table>> Tables() const;  // Ordered by name.
  bool IsView(const TableName& name) const;

  // Applies a statement that the source has executed. Never throws: what is not understood, or
  // does not fit the model, leaves the tables that it may have shaped unknown.
  void Apply(const Statement& statement);
  // Whether the statement is an ALTER TABLE that no server could have run on the model's columns.
  bool Contradicts(const Statement& statement) const;

  // Sets a database's default character set; empty means unknown.
  void DefineDatabase(const std::string& name, const std::string& charset);
  // Replaces a table by what a CREATE TABLE, such as that of SHOW CREATE TABLE, says of it.
  void DefineTable(const TableName& name, const Statement& create);
  // Returns the table that DefineTable would make, or null for a view. It copies the schema.
  std::shared_ptr<const Table> Preview(const TableName& name, const Statement& create) const;
  void Put(const TableName& name, Table table);
  void DefineView(const TableName& name);
  // Declares that every database, table and view of the source has been defined or marked unknown.
  // Until then, an absent table may only be hidden from the account. So CREATE ... IF NOT EXISTS is
  // trusted only with Statement::has_xid, or in a database whose creation was seen.
  void MarkComplete();
  void ForgetCompleteness();
  void MarkUnknown(const TableName& name, const std::string& reason);
  void Remove(const TableName& name);

  // The versioned form that a checkpoint stores; equal schemas give equal bytes.
  std::string Serialize() const;
  static Schema Deserialize(std::string_view bytes);  // Throws kCorrupt.

 private:
  struct Database {
    std::string charset;    // Empty if unknown.
    bool complete = false;  // What is in neither `tables` nor `views` does not exist.
    std::map<std::string, std::shared_ptr<const Table>> tables;
    std::set<std::string> views;
  };

  const Database* FindDatabase(const std::string& name) const;
  std::string DatabaseCharset(const std::string& name) const;
  bool IsAbsent(const TableName& name) const;  // For certain.
  std::shared_ptr<const Table> FindKnown(const TableName& name) const;

  void ApplyCreateDatabase(const ParsedStatement& parsed, const Statement& statement);
  void ApplyCreateTable(const ParsedStatement& parsed, const Statement& statement);
  void ApplyAlterTable(const ParsedStatement& parsed, const Statement& statement);
  void ApplyPartitionMove(const ParsedStatement& parsed);
  void Create(const TableName& name, const ParsedStatement& parsed, const Statement& statement);
  void Rename(const TableName& from, const TableName& to);
  static void Forget(Database& database, const std::string& reason);
  void ForgetMentioned(const Statement& statement, const std::string& reason);

  bool fold_names_;
  bool complete_ = false;  // A database that is not in `databases_` does not exist.
  std::map<std::string, Database> databases_;
};

}  // namespace millrace::tsdb
