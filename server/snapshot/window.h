#pragma once

#include <string>
#include <unordered_map>

#include "server/rows/row_reader.h"
#include "server/snapshot/chunk_reader.h"

namespace millrace::snapshot {

// Window holds the rows of one table that the stream has changed, and that a read under way may
// have missed. Their images from the binlog replace those in a chunk. A Snapshotter owns it, on the
// stream's thread. If it cannot keep a change, it becomes spoiled(), and the reads start over.
class Window {
 public:
  // A chunk as it is at the stream's position.
  struct Settled {
    std::vector<std::string_view> runs;  // Selected rows, a few KiB to each.
    std::string replaced;                // This and `deleted` hold kept images.
    std::string deleted;
    size_t rows = 0;
  };

  // Rows whose key an event has changed. A copy may never have had them under the old key.
  struct Moved {
    std::string images;          // Kept images, as of the event's end.
    bool is_incomplete = false;  // A row was logged without all of its columns.
  };

  // Call it for each rows event; `key` lists the key's columns. Keeps the rows only if `records`.
  Moved Observe(const rows::RowReader& event, std::span<const size_t> key, bool records);
  Settled Settle(const Chunk& chunk, const rows::RowLayout& layout, std::span<const size_t> key);
  // Whether this selected row has changed since changes() was `low`.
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
