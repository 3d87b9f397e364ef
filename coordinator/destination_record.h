#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/enum_names.h"
#include "proto/cursor_json.h"

namespace millrace::coordinator {

inline constexpr int16_t kCanalClientId = 1001;

struct ConsumerRecord {
  std::string filter;
  bool subscribed = true;
  std::optional<Cursor> cursor;  // Missing only where Canal had stored none yet.
  uint64_t edit = 0;             // The last of DestinationRecord::edits that changed it.
  std::string damage;            // Why its stored cursor cannot be read. Not stored itself.
  bool exact = false;            // As of its last subscription.
  std::optional<SnapshotRequest> snapshot;  // Until it is done or cancelled.
  bool copy = false;                        // As of its last subscription.

  bool operator==(const ConsumerRecord&) const = default;
};

enum class SnapshotState : uint8_t { kWaiting, kLoading, kHeld, kPaused, kCancelled, kDone };

constexpr auto NamesOf(SnapshotState /*unused*/) {
  return std::array{"waiting", "loading", "held", "paused", "cancelled", "done"};
}

// A consumer's latest snapshot, for people. It holds no row values.
struct SnapshotSummary {
  SnapshotState state = SnapshotState::kWaiting;
  std::string table;
  std::string problem;
  uint64_t rows = 0;
  uint64_t expected_rows = 0;
  std::optional<uint64_t> seconds_left;

  static std::optional<SnapshotSummary> Of(const ConsumerRecord& consumer);
  std::string ToString() const;
};

// All that a destination keeps across restarts, but for the schema history.
struct DestinationRecord {
  std::optional<Cursor> start;  // Where it first started.
  std::string time_zone;
  uint32_t series = 0;  // Raised at each start; it keeps the batch ids of two runs apart.
  std::map<int16_t, ConsumerRecord> consumers;
  uint64_t edits = 0;                    // Counts the changes that operators have made.
  std::map<int16_t, Position> previous;  // Where each cursor was when one last moved or removed it.
  std::optional<SourceAddress> standby;  // The source, if it is not master.address.
  GtidSet accepted;                      // What operators have waived.
  std::map<std::string, std::set<std::string>> masks;  // The configured names, by each masked one.
  // The definition and the servers' addresses, as the last leader ran them, by key.
  std::map<std::string, std::string> settings;
  // Random. It tells this destination from others of its name in a shared schema history.
  std::string installation;
  // The record was lost and is being made again, so a consumer without a cursor may not be new.
  bool incomplete = false;

  bool IsWorthStoring() const { return start || !consumers.empty(); }
  bool HasCursor(int16_t client_id) const {
    const auto found = consumers.find(client_id);
    return found != consumers.end() && found->second.cursor;
  }
  // Whether a consumer that has no cursor would begin at `start`, and not at the present.
  bool BeginsAtStart(int16_t client_id) const {
    return consumers.empty() || client_id == kCanalClientId;
  }
  // Whether that consumer has come, gone or been edited since `earlier`. Its cursor's own moves do
  // not count.
  bool WasEditedSince(const DestinationRecord& earlier, int16_t client_id) const;
  // Throws kCorrupt if a consumer's cursor is damaged.
  void RequireIntact() const;
  // The cursors of all consumers, and the start for as long as one may still begin there.
  std::vector<Cursor> LiveCursors() const;
  // The one of those that is furthest on, of the ones that have a schema version.
  std::optional<Cursor> NewestCursor() const;

  bool operator==(const DestinationRecord&) const = default;
};

}  // namespace millrace::coordinator
