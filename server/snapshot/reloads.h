#pragma once

#include <deque>

#include "proto/snapshot.h"
#include "server/filter/table_filter.h"
#include "tsdb/schema.h"

namespace millrace::snapshot {

// Returns the name with its case folded, if the schema folds names.
QualifiedName NameIn(const tsdb::Schema& schema, const tsdb::TableName& name);

// Reloads tracks the tables that a consumer is "owed", which are loaded without a request: those in
// SnapshotProgress::reloads, and those that a wider filter has added. A TableQueue owns it, on the
// stream's thread. It does no I/O. A bad pattern in a stored filter throws kInvalid.
class Reloads {
 public:
  // `progress` and `schema` must outlive it. An added table is loaded to the extent `of_added`.
  Reloads(SnapshotProgress& progress, const tsdb::Schema& schema, filter::TableFilter filter,
          Reload::Extent of_added);

  // Records the filter in force, and returns the tables that it adds; the first filter adds all.
  // With `loads_added`, the tables that a later filter adds are owed instead of returned.
  std::vector<tsdb::TableName> ChangeFilter(const FilterText& text, bool loads_added);

  bool Allows(const tsdb::TableName& name) const;
  std::optional<Reload::Extent> ExtentOf(const tsdb::TableName& name) const;  // If it is owed.
  bool IsOwedAtOnce(const tsdb::TableName& name) const;
  void Add(const tsdb::TableName& name, Reload::Extent extent, bool at_once = false);
  void NoteDdl() { added_.reset(); }

  // Appends the next added table to SnapshotProgress::reloads. Returns false if there is none.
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
  std::optional<std::deque<QualifiedName>> added_;  // A cache, until the next DDL.
};

}  // namespace millrace::snapshot
