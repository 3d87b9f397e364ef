#pragma once

#include "client/change.h"
#include "proto/exact.h"

namespace millrace::apply {

// What a snapshot that is under way means for an entry.
enum class SnapshotRole {
  kNone,
  kBeside,      // Its table is whole, but a parent may be missing.
  kUnfinished,  // Its table or its rows may be missing too, or be out of date.
  kLoaded,      // The snapshot has read it.
};

inline SnapshotRole RoleOf(const client::Entry& entry) {
  if (entry.Prop(exact::kSnapshot)) return SnapshotRole::kLoaded;
  const std::optional<std::string_view> loading = entry.Prop(exact::kLoading);
  if (!loading) return SnapshotRole::kNone;
  return *loading == "table" ? SnapshotRole::kUnfinished : SnapshotRole::kBeside;
}

}  // namespace millrace::apply
