#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto/cursor.h"
#include "proto/snapshot.h"

namespace millrace::coordinator {

// StoredRow is a BadRow as the cursor store keeps it, with no readable row value.
struct StoredRow {
  std::vector<std::string>
      marks;  // A digest of each of its keys, or else of its place. Never empty.
  bool has_keys = false;
  QualifiedName table;
  std::string encrypted;  // Its keys; see history/stored_row.h.
  std::string position;
  std::string reason;
  int64_t time = 0;
  uint64_t retry = 0;  // The number of the snapshot request that sends it again, if there is one.
  bool failed_again = false;  // During that retry.

  std::string id() const { return marks.front() + (marks.size() > 1 ? "-" + marks.back() : ""); }

  bool operator==(const StoredRow&) const = default;
};

// CopyScope is which tables a mysql output copies, and where to.
struct CopyScope {
  FilterText filter;
  std::string map;

  bool operator==(const CopyScope&) const = default;
};

// OutputRecord holds what is stored about a named output, besides the ConsumerRecord of its client
// id. It outlasts the output's keys, so that a slip in a file loses no position.
struct OutputRecord {
  static constexpr size_t kMostRows = 100;

  std::string type;
  int16_t client_id = 0;
  bool paused = false;
  bool is_new = false;  // The server has made its cursor, and it has not subscribed yet.
  std::optional<StoredRow> blocking;  // The last row that it could not take, and was not to skip.
  std::vector<StoredRow> set_aside;
  std::vector<SnapshotRequest> retries;  // Those that wait for the consumer's snapshot to end.
  std::optional<CopyScope> scope;        // As of a mysql output's last subscription.

  enum class Offer { kListed, kAllowed, kUnknown };
  // Says how the list stands to a row that the output cannot take. kListed: the list has it, and
  // keeps it beyond any retry under way. kAllowed: the list has it under an earlier key.
  Offer Match(const StoredRow& row);

  // Forgets the blocking row once the output has got past it.
  void NoteCursor(const Cursor& cursor, bool is_loading);
  // Takes the rows whose retry is done off the list, and makes the next retry the consumer's
  // `request` if that is free. `progress` is that of the consumer's cursor.
  void AdvanceRetries(std::optional<SnapshotRequest>& request,
                      const std::optional<SnapshotProgress>& progress);

  bool operator==(const OutputRecord&) const = default;
};

}  // namespace millrace::coordinator
