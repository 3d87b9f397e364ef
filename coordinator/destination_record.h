#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/enum_names.h"
#include "coordinator/output_record.h"
#include "proto/cursor_json.h"

namespace millrace::coordinator {

inline constexpr int16_t kCanalClientId = 1001;

// ConsumerRecord holds what is stored about one consumer.
struct ConsumerRecord {
  std::string filter;
  bool subscribed = true;
  std::optional<Cursor> cursor;  // Missing only where Canal had stored none yet.
  uint64_t edit = 0;             // The number of the last edit that changed it.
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

// SnapshotSummary describes a consumer's latest snapshot for people. It holds no row values.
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

// DestinationRecord holds all that a destination keeps across restarts, except the schema history.
struct DestinationRecord {
  std::optional<Cursor> start;  // Where it first started.
  std::string time_zone;
  uint32_t series = 0;  // Raised at each start; it keeps the batch ids of two runs apart.
  std::map<int16_t, ConsumerRecord> consumers;
  uint64_t edits = 0;  // Counts the changes that operators have made.
  // Where each cursor was before an operator last moved or removed it.
  std::map<int16_t, Position> previous;
  std::optional<SourceAddress> standby;  // The source, if it is not master.address.
  GtidSet accepted;                      // Transactions whose absence operators have accepted.
  // Masks follow renames. This holds the mask rules that each name has inherited.
  std::map<std::string, std::set<std::string>> masks;
  // The definition and the servers' addresses, as the last leader ran them, by key.
  std::map<std::string, std::string> settings;
  // Random. It tells this destination from others of its name in a shared schema history.
  std::string installation;
  // The record was lost and is being made again, so a consumer without a cursor may not be new.
  bool incomplete = false;
  std::map<std::string, OutputRecord> outputs;  // By name. Each has a cursor in `consumers`.
  bool paused = false;
  uint32_t revision = 0;  // Of the admin API's definition, as the last leader ran it.

  bool IsWorthStoring() const { return start || !consumers.empty(); }
  bool HasCursor(int16_t client_id) const {
    const auto found = consumers.find(client_id);
    return found != consumers.end() && found->second.cursor;
  }
  // Whether a client has subscribed to that id. An output's consumer waits for the output instead.
  bool HasClient(int16_t client_id) const {
    return consumers.at(client_id).subscribed && OutputOf(client_id).empty();
  }
  // Whether a consumer that has no cursor would begin at `start`, and not at the present.
  bool BeginsAtStart(int16_t client_id) const {
    return consumers.empty() || client_id == kCanalClientId;
  }
  // The name of the output that has this client id; empty if there is none.
  std::string OutputOf(int16_t client_id) const;
  std::string LabelOf(int16_t client_id) const;  // "client 1001" or "output NAME".
  // Whether the rows that are set aside leave no room for another in that output.
  bool IsFull(const OutputRecord& output) const;
  // Whether the consumer was added, removed or edited since `earlier`. Its acks do not count.
  bool WasEditedSince(const DestinationRecord& earlier, int16_t client_id) const;
  // Throws kCorrupt if a consumer's cursor is damaged.
  void RequireIntact() const;
  // The cursors of all consumers, and the start for as long as one may still begin there.
  std::vector<Cursor> LiveCursors() const;
  // The furthest of the LiveCursors that have a schema version.
  std::optional<Cursor> NewestCursor() const;

  bool operator==(const DestinationRecord&) const = default;
};

}  // namespace millrace::coordinator
