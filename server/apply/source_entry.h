#pragma once

#include "client/change.h"
#include "proto/exact.h"
#include "tsdb/table.h"

// These helpers read what the server says about an entry. The props are listed in proto/exact.h.
namespace millrace::apply {

using client::Operation;

// SnapshotRole tells how a running snapshot affects an entry. The code relies on this order.
enum class SnapshotRole {
  kNone,
  kOtherTable,  // Its table is complete, but a parent table may be missing.
  kUnfinished,  // Its table is not fully loaded: the table or its rows may be missing or stale.
  kLoaded,      // The entry comes from the snapshot itself.
};

inline SnapshotRole RoleOf(const client::Entry& entry) {
  if (entry.Prop(exact::kSnapshot)) return SnapshotRole::kLoaded;
  const std::optional<std::string_view> loading = entry.Prop(exact::kLoading);
  if (!loading) return SnapshotRole::kNone;
  return *loading == "table" ? SnapshotRole::kUnfinished : SnapshotRole::kOtherTable;
}

inline tsdb::TableName SourceTableOf(const client::Entry& entry) {
  return {std::string(entry.database), std::string(entry.table)};
}

// Whether the change is of a parent outside the filter, and was sent only for its cascades.
inline bool IsOutsideCascade(const client::Change& change) {
  return change.operation() != Operation::kInsert && change.entry().Prop(exact::kOnlyCascades);
}

}  // namespace millrace::apply
