#pragma once

#include <string>
#include <unordered_map>

#include "server/rows/row_reader.h"
#include "server/snapshot/chunk_reader.h"

namespace millrace::snapshot {

// The rows of one table that the stream has changed since reads began that may not have seen that.
// For those, the binlog's word replaces a chunk's.
class Window {
 public:
  // A chunk as it is at the stream's position.
  struct Settled {
    std::vector<std::string_view> runs;  // Selected rows, a few KiB to each.
    std::string replaced;                // Kept images, as the next is.
    std::string deleted;
    size_t rows = 0;
  };

  // Rows whose key an event has changed. A copy may never have had them under the old one.
  struct Moved {
    std::string images;          // Kept ones, as of the event's end.
    bool is_incomplete = false;  // One was logged without all of its columns.
  };

  // Takes in a rows event whose key has these columns. With `records` it notes the rows.
  Moved Observe(const rows::RowReader& event, std::span<const size_t> key, bool records);
  Settled Settle(const Chunk& chunk, const rows::RowLayout& layout, std::span<const size_t> key);
  // Whether a change after the count `low` was of this selected row.
  bool HasChanged(std::string_view row, const rows::RowLayout& key_layout, uint64_t low) {
    return Find(row, key_layout, low) != nullptr;
  }
  // Counts a change whose rows are not known, and returns its number.
  uint64_t CountUnlogged() { return ++changes_; }
  void Forget(uint64_t up_to);
  void Clear();

  uint64_t changes() const { return changes_; }
  // It has grown too large or met a partial image, so chunks that are under way cannot be settled.
  bool spoiled() const { return spoiled_; }

 private:
  struct Change {
    uint64_t number;
    std::string image;  // Empty if the row is gone.
  };

  void Note(std::string key, std::string image);
  const Change* Find(std::string_view row, const rows::RowLayout& key_layout, uint64_t low);

  std::unordered_map<std::string, Change> by_key_;
  uint64_t changes_ = 0;
  size_t bytes_ = 0;
  bool spoiled_ = false;
  rows::RowReader keys_;
  rows::RowReader values_;
};

}  // namespace millrace::snapshot
