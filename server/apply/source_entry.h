#pragma once

#include "client/change.h"
#include "proto/exact.h"
#include "tsdb/table.h"

namespace millrace::apply {

using client::Operation;

// What a snapshot that is under way means for an entry.
enum class SnapshotRole {
  kNone,
  kOtherTable,  // Its table is whole, but a parent may be missing.
  kUnfinished,  // Its table or its rows may be missing too, or be out of date.
  kLoaded,      // The snapshot has read it.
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

// Whether it stands for a change of a parent outside the filter, and not for a row to write.
inline bool IsOutsideCascade(const client::Change& change) {
  return change.operation() != Operation::kInsert && change.entry().Prop(exact::kOnlyCascades);
}

}  // namespace millrace::apply
