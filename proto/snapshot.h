#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

using QualifiedName = std::pair<std::string, std::string>;  // A schema and a table.

// SnapshotRequest asks the server to send a consumer the rows that tables already hold. `where` and
// `keys` hold row values, so history::KeyCipher encrypts them in place before they are stored.
struct SnapshotRequest {
  static constexpr uint64_t kInitial = 0;
  // In SnapshotProgress::order: there was no request.
  static constexpr uint64_t kNone = UINT64_MAX;

  uint64_t number = kInitial;  // Or the number of the operator's edit that made the request.
  std::string tables;          // Patterns; empty for all that the consumer gets.
  std::string where;
  // Instead of `tables` and `where`: one table, and row keys as snapshot::KeyedTable packs them.
  std::optional<QualifiedName> repaired;
  std::vector<std::string> keys;
  uint64_t expected_rows = 0;  // 0 if not known.
  uint64_t rate = 0;           // Rows a second; 0 for no limit.
  bool paused = false;

  bool operator==(const SnapshotRequest&) const = default;
};

// Reload is a table that the server sends again without an operator's request.
struct Reload {
  // Each extent includes those before it. The numbers are stored, so keep the order.
  enum class Extent : uint8_t {
    kRows,     // Its rows are sent again.
    kContent,  // The rows replace all that a copy has.
    kAdded,    // Its definition replaces the copy's too, unless the copy's table is empty.
    kTable,    // Its definition replaces the copy's in any case.
  };

  QualifiedName table;
  Extent extent = Extent::kRows;
  bool at_once = false;  // It is read and sent in one piece, in place of the copy's rows.

  bool operator==(const Reload&) const = default;
};

// Refill is a copy's request for the rows of tables that it has lost. The copy repeats it until the
// stream brings exact::kRefilled, so the server need not store it.
struct Refill {
  std::string id;  // Empty if there is no request.
  std::vector<QualifiedName> tables;
};

// The server's list of tables, its black list, and the subscription's list.
using FilterText = std::array<std::string, 3>;

// SnapshotProgress says how far a snapshot has got at a cursor. Tables are taken in name order.
struct SnapshotProgress {
  uint64_t order = SnapshotRequest::kInitial;  // The number of the request.
  bool done = false;
  QualifiedName passed;              // The last table that was taken in name order.
  std::vector<QualifiedName> taken;  // Not finished; the first is under way.
  // These describe the table that is under way.
  std::vector<std::string> key_columns;
  std::string key_signature;  // If it changes, the order of the rows may have changed.
  std::string last_key;       // Only from older releases, which stored it unencrypted.

  uint64_t rows = 0;
  uint64_t expected_rows = 0;
  uint64_t rows_per_second = 0;
  std::string problem;  // Why it is held up.
  // The key to resume after, from history::KeyCipher; empty before the first chunk. A release that
  // does not know this member starts the table over.
  std::string encrypted_key;
  // Tables beyond `passed` that were taken early, because a parent goes before its children. A
  // release that does not know this member sends them again.
  std::vector<QualifiedName> early;

  // The members below are for snapshots that the server starts by itself, and outlast a request.
  std::vector<Reload> reloads;
  bool has_replacement_started = false;  // For the first reload, which is under way.
  std::optional<FilterText> filter;      // The filter in force, if its changes matter.
  // Earlier filters, kept until the tables that they left out have been sent. `last_added` is the
  // last of those tables that was taken.
  std::vector<FilterText> earlier_filters;
  QualifiedName last_added;

  bool has_reloads() const { return !reloads.empty() || !earlier_filters.empty(); }
  std::optional<uint64_t> seconds_left() const {
    if (done) return 0;
    if (rows_per_second == 0 || expected_rows <= rows) return std::nullopt;
    return (expected_rows - rows + rows_per_second - 1) / rows_per_second;
  }
  bool operator==(const SnapshotProgress&) const = default;
};

}  // namespace millrace
