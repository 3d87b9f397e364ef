#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/mutex.h"
#include "proto/snapshot.h"
#include "server/apply/mapping.h"
#include "server/apply/source_entry.h"
#include "server/apply/target/target_table.h"
#include "server/filter/table_filter.h"
#include "server/source/foreign_key.h"

namespace millrace::apply {

using source::ForeignKey;

// Catalog caches the definitions of the target's tables, and reads each when it is first needed.
// The Applier owns it. Any thread may call it; its lock is held while it queries the target. The
// target's errors come out as from a TargetSession.
class Catalog {
 public:
  // The references must outlive it.
  Catalog(const config::MysqlSettings& target, const Mapping& mapping)
      : mapping_(mapping), session_(target) {}

  std::shared_ptr<const TargetTable> Find(const tsdb::TableName& name);  // Null if there is none.
  // The table that takes the rows of `entry`: its copy, or the staging table that will replace the
  // copy. Null if the table is missing, or if a reload that has not started yet will bring the
  // rows.
  std::shared_ptr<const TargetTable> TableFor(const client::Entry& entry);
  // The foreign keys that cascade from `parent`, which need not exist.
  std::vector<ForeignKey> CascadingFrom(const tsdb::TableName& parent);
  void Forget();
  // The source tables that pass the filter and map to `name`. They need not exist.
  std::vector<tsdb::TableName> SourcesOf(const tsdb::TableName& name);
  // The foreign keys of tables outside the filter are ignored.
  void SetFilter(const FilterText& filter);

 private:
  std::vector<tsdb::TableName> FilteredSourcesOf(const tsdb::TableName& name) const
      REQUIRES(mutex_);
  void ReadForeignKeys(mysql::SqlConnection& sql) REQUIRES(mutex_);
  bool IsSame(const tsdb::TableName& a, const tsdb::TableName& b) const REQUIRES(mutex_);
  void AddForeignKeys(TargetTable& table) const REQUIRES(mutex_);

  const Mapping& mapping_;
  Mutex mutex_;
  filter::TableFilter filter_ GUARDED_BY(mutex_);
  bool folds_names_ GUARDED_BY(mutex_) = false;
  TargetSession session_ GUARDED_BY(mutex_);
  std::optional<std::vector<ForeignKey>> foreign_keys_ GUARDED_BY(mutex_);
  std::map<tsdb::TableName, std::shared_ptr<const TargetTable>> tables_ GUARDED_BY(mutex_);
};

// Cascades are repeated by the foreign keys that the target declares. Returns a message if `table`
// lacks a cascading key among `keys` (the source's, with the target's column names), else "".
std::string FindMissingCascade(mysql::SqlConnection& sql, const tsdb::TableName& table,
                               const std::vector<ForeignKey>& keys);

}  // namespace millrace::apply
