#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "base/mutex.h"
#include "server/binlog/mask_lineage.h"
#include "server/rows/mask.h"
#include "tsdb/statement.h"

namespace millrace::binlog {

// Masks knows which columns of a destination are masked, and how. Every name that a masked column
// has ever had stays masked, so consumers at different positions can share one object, which they
// do through DecodeOptions. Any thread may call it. Bad rules throw kInvalid.
class Masks {
 public:
  // A rule is identified by its configured "schema.table:column".
  using Rules = std::set<std::string>;

  // `rules` is "schema.table:a=null/b=hash/c=prefix(3),schema.other:d=null". `future_tables` lists,
  // with commas, those of its tables that need not exist yet.
  Masks(std::string_view rules, const std::string& secret, std::string_view future_tables = "");

  bool empty() const { return rules_.empty(); }
  std::optional<rows::Mask> Of(const tsdb::TableName& table, std::string_view column) const;
  bool Concerns(const tsdb::TableName& table) const;
  // Whether the SQL names a table that has masks, even if it only reads that table.
  bool IsNamedIn(const std::string& sql) const;
  // Whether the table has masks, but it is not known which of its columns are computed from them.
  bool LacksInputs(const tsdb::TableName& name, const tsdb::Table& table) const {
    return !table.inputs_known && Concerns(name);
  }

  // Records that the table has had these columns. Their rules count as matched, and a column that
  // is computed from a masked one is masked from now on.
  void Note(const tsdb::TableName& table, std::span<const tsdb::Column> columns);
  // The rules that mask no column of these tables.
  Rules AbsentFrom(std::span<const std::shared_ptr<const tsdb::Table>> tables) const;
  // Whether each rule has matched a column at some time.
  bool AllHaveMatched() const;
  // These throw kInvalid for a rule that has never matched a column, since it may be misspelt. The
  // first checks one table's rules. The second checks all, except those of a future table that is
  // not among `existing`.
  void RequireMatched(const tsdb::TableName& table) const;
  void RequireAllMatched(std::span<const std::shared_ptr<const tsdb::Table>> existing) const;

  // Passes masks on to the names that the statement gives their columns and tables.
  void Follow(const tsdb::Statement& statement);
  // Masks the names that the columns of `rules` had before `statements`, which are oldest first.
  void FollowBack(const Rules& rules, std::span<const tsdb::Statement> statements);

  // The lineage that has been learnt so far, to be stored. Adopt merges it in again.
  MaskLineage lineage() const;
  void Adopt(const MaskLineage& lineage);

 private:
  Rules RulesOf(const std::string& name) const REQUIRES(mutex_);
  Rules RulesOf(const tsdb::TableName& table) const REQUIRES(mutex_);
  void FailIfUnmatched(Rules rules) const REQUIRES(mutex_);
  std::set<std::string> TableNames() const REQUIRES(mutex_);
  void NoteColumns(const tsdb::TableName& table, std::span<const tsdb::Column> columns)
      REQUIRES(mutex_);

  std::map<std::string, rows::Mask> rules_;
  Rules required_;  // Those that are not for a future table.
  mutable Mutex mutex_;
  MaskLineage lineage_ GUARDED_BY(mutex_);  // Each configured name inherits its own rule.
  // A cache for IsNamedIn: the masked tables' names without their schemas.
  mutable std::shared_ptr<const std::set<std::string>> table_names_ GUARDED_BY(mutex_);
};

}  // namespace millrace::binlog
