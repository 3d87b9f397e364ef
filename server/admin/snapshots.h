#pragma once

#include <map>

#include "server/admin/admin_context.h"

// These operations request and control snapshots. They only change the stored record; the server
// that runs the destination sends the rows. Each throws kRefused for a client without a cursor.

namespace millrace::admin {

// The latest snapshot of each consumer, or only of that one.
std::map<int16_t, std::optional<coordinator::SnapshotSummary>> ListSnapshots(
    const AdminContext& context, std::optional<int16_t> client_id);

struct SnapshotOptions {
  std::string tables;            // Patterns for schema.table, between commas.
  std::string where;             // A condition in SQL; empty for all rows.
  std::optional<uint32_t> rate;  // Rows a second at most; by default, the destination's.
};

struct SnapshotSize {
  size_t tables = 0;
  uint64_t rows = 0;  // The source's estimate, which ignores `where`.
};

// Checks the tables and the condition against the source, and then calls RequestSnapshot.
SnapshotSize StartSnapshot(AdminContext& context, int16_t client_id,
                           const SnapshotOptions& options);

// Stores the request, and returns its number. Throws kRefused while the consumer has another, and
// while the server runs the destination by another definition than the context's.
uint64_t RequestSnapshot(AdminContext& context, int16_t client_id, SnapshotRequest request);

enum class SnapshotAction { kPause, kResume, kCancel };

// Without a rate, the snapshot keeps its own. Throws kRefused if none is under way.
void ControlSnapshot(AdminContext& context, int16_t client_id, SnapshotAction action,
                     std::optional<uint32_t> rate);

}  // namespace millrace::admin
