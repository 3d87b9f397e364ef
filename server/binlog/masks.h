#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "server/binlog/mask_heirs.h"
#include "server/rows/mask.h"
#include "tsdb/statement.h"

namespace millrace::binlog {

// A destination's masked columns. A name that a masked column has ever had stays masked, so streams
// at different places can share one set. A rule is known by the name that it configures.
// Any thread may call.
class Masks {
 public:
  using Heirs = MaskHeirs;
  using Rules = std::set<std::string>;

  // Takes "schema.table:a=null/b=hash/c=prefix(3),schema.other:d=null", and a comma list of those
  // of its tables that need not exist yet. Throws kInvalid.
  Masks(std::string_view rules, const std::string& secret, std::string_view future_tables = "");

  bool empty() const { return rules_.empty(); }
  std::optional<rows::Mask> Of(const tsdb::TableName& table, std::string_view column) const;
  bool Concerns(const tsdb::TableName& table) const;
  // Whether the SQL has the name of a table with masks, be it only to read that.
  bool IsNamedIn(const std::string& sql) const;
  // The table has masks, and its definition does not tell which columns are computed from them.
  bool LacksInputs(const tsdb::TableName& name, const tsdb::Table& table) const {
    return !table.inputs_known && Concerns(name);
  }

  // Takes in columns that a table has at some time: their rules have matched, and those that are
  // computed from a masked one are masked from now on.
  void Note(const tsdb::TableName& table, std::span<const tsdb::Column> columns);
  // The rules that mask no column of these tables.
  Rules AbsentFrom(std::span<const std::shared_ptr<const tsdb::Table>> tables) const;
  // Whether each rule has matched a column at some time.
  bool AllHaveMatched() const;
  // These throw kInvalid for a rule that has never matched a column, as it may be misspelt. The
  // first looks at the rules of one table. The second looks at all, but for those of a future table
  // that is not among `existing`.
  void RequireMatched(const tsdb::TableName& table) const;
  void RequireAllMatched(std::span<const std::shared_ptr<const tsdb::Table>> existing) const;

  // Passes masks on to the names that the statement gives their columns and tables.
  void Follow(const tsdb::Statement& statement);
  // Masks the names that the columns of `rules` had before the statements, which are in their
  // order.
  void FollowBack(const Rules& rules, std::span<const tsdb::Statement> statements);

  // All that has been learnt, to be stored.
  Heirs heirs() const;
  void Adopt(const Heirs& heirs);

 private:
  Rules RulesOf(const std::string& name) const REQUIRES(mutex_);
  Rules RulesOf(const tsdb::TableName& table) const REQUIRES(mutex_);
  Rules NeverMatched(Rules rules) const REQUIRES(mutex_);
  std::set<std::string> TableNames() const REQUIRES(mutex_);
  void NoteColumns(const tsdb::TableName& table, std::span<const tsdb::Column> columns)
      REQUIRES(mutex_);

  std::map<std::string, rows::Mask> rules_;
  Rules required_;  // Those that are not for a future table.
  mutable Mutex mutex_;
  Heirs heirs_ GUARDED_BY(mutex_);  // Each configured name is its own too.
  // For IsNamedIn: the masked tables without their schemas. Dropped when more may be masked.
  mutable std::shared_ptr<const std::set<std::string>> table_names_ GUARDED_BY(mutex_);
};

}  // namespace millrace::binlog
