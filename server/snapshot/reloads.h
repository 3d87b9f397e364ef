#pragma once

#include <deque>

#include "proto/snapshot.h"
#include "server/filter/table_filter.h"
#include "tsdb/schema.h"

namespace millrace::snapshot {

// As the schema compares it.
QualifiedName NameIn(const tsdb::Schema& schema, const tsdb::TableName& name);

// The tables that a consumer is owed without an order: those of SnapshotProgress::reloads, and
// those that a wider filter has added. No I/O.
class Reloads {
 public:
  // `progress` and `schema` must outlive it. An added table is loaded to the extent `of_added`.
  Reloads(SnapshotProgress& progress, const tsdb::Schema& schema, filter::TableFilter filter,
          Reload::Extent of_added);

  // Notes the filter in force. Returns the tables that it adds, which are all if none was noted
  // before. With `loads_added`, those that a change adds are owed, and are not returned.
  std::vector<tsdb::TableName> ChangeFilter(const FilterText& text, bool loads_added);

  bool Allows(const tsdb::TableName& name) const;
  std::optional<Reload::Extent> ExtentOf(const tsdb::TableName& name) const;  // If it is owed.
  bool IsOwedAtOnce(const tsdb::TableName& name) const;
  void Add(const tsdb::TableName& name, Reload::Extent extent, bool at_once = false);
  void NoteDdl() { added_.reset(); }

  // Appends the next added table to `reloads`. False if there is none.
  bool TakeAdded();

 private:
  void CompileEarlierFilters();
  bool IsAdded(const tsdb::TableName& name) const;
  std::deque<QualifiedName>& Added();

  SnapshotProgress& progress_;
  const tsdb::Schema& schema_;
  const filter::TableFilter filter_;
  const Reload::Extent of_added_;
  std::vector<filter::TableFilter> earlier_;
  std::optional<std::deque<QualifiedName>> added_;  // Until the next DDL.
};

}  // namespace millrace::snapshot
