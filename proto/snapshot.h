#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

using QualifiedName = std::pair<std::string, std::string>;  // A schema and a table.

// A request to send a consumer the rows that tables already hold. Its `where` and `keys` hold row
// values, so history::KeyCipher encrypts them in place before it is stored.
struct SnapshotRequest {
  static constexpr uint64_t kInitial = 0;
  static constexpr uint64_t kNone = UINT64_MAX;  // In the progress of a consumer that had no order.

  uint64_t number = kInitial;  // Else the operator's edit that made it.
  std::string tables;          // Patterns; empty for all that the consumer gets.
  std::string where;
  // In place of those two: only these rows, by keys as snapshot::KeyedTable packs them.
  std::optional<QualifiedName> repaired;
  std::vector<std::string> keys;
  uint64_t expected_rows = 0;  // 0 if not known.
  uint64_t rate = 0;           // Rows a second; 0 for no limit.
  bool paused = false;

  bool operator==(const SnapshotRequest&) const = default;
};

// A table that is loaded without an order.
struct Reload {
  // Each includes those before it. They are stored by number.
  enum class Extent : uint8_t {
    kRows,     // Its rows are sent again.
    kContent,  // They replace all that a copy has.
    kAdded,    // Its definition does too, unless the copy's table is empty.
    kTable,    // Its definition does in any case.
  };

  QualifiedName table;
  Extent extent = Extent::kRows;
  bool at_once = false;  // It is read and sent in one piece, in place of the copy's rows.

  bool operator==(const Reload&) const = default;
};

// A copy's request for the rows of tables that it has lost. It repeats the request until its stream
// brings exact::kRefilled, so the server need not store it.
struct Refill {
  std::string id;  // Empty if there is no request.
  std::vector<QualifiedName> tables;
};

// The server's list of tables, its black list, and the subscription's list.
using FilterText = std::array<std::string, 3>;

// How far an order has got at a cursor. Tables are taken in the order of their names.
struct SnapshotProgress {
  uint64_t order = SnapshotRequest::kInitial;
  bool done = false;
  QualifiedName passed;              // The last that was taken so.
  std::vector<QualifiedName> taken;  // Not finished; the first is under way.
  // Of the one under way.
  std::vector<std::string> key_columns;
  std::string key_signature;  // While it stays, so does the order of the rows.
  std::string last_key;       // Readable, as older releases stored it, until it is encrypted.

  uint64_t rows = 0;
  uint64_t expected_rows = 0;
  uint64_t rows_per_second = 0;
  std::string problem;  // Why it is held up.
  // The key to go on after, from history::KeyCipher; empty before the first chunk. A release that
  // does not know it starts the table over.
  std::string encrypted_key;
  // Beyond `passed`, and taken before their children. A release that does not know this loads them
  // again.
  std::vector<QualifiedName> early;

  // The rest is of the loads that the server starts by itself, and outlasts an order.
  std::vector<Reload> reloads;
  bool has_replacement_started = false;  // Of the first of those, which is under way.
  std::optional<FilterText> filter;      // The one in force, if its changes matter.
  // While the tables that one of these left out are loaded; `last_added` was the latest taken.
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
