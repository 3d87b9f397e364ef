#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "base/mutex.h"
#include "proto/snapshot.h"
#include "server/rows/row_layout.h"
#include "server/snapshot/keyed_table.h"
#include "server/snapshot/watermarks.h"

namespace millrace::snapshot {

// Chunk holds rows as they were at some moment between a low and a high mark in the binlog.
struct Chunk {
  std::string rows;  // As RowReader::StartSelected takes them.
  std::vector<size_t> ends;
  std::vector<std::string> absent;  // A repair's keys that have no row, as rows of only the key.
  std::string last_key;
  bool is_last = false;
  uint64_t low = 0;  // The read has seen the window's changes up to this count.
  HighMark high;
  std::string failure;  // If set, DDL before `high` may explain it.

  void Append(std::string_view row) { ends.push_back(rows.append(row).size()); }
  std::string_view Row(size_t index) const {
    const size_t start = index == 0 ? 0 : ends[index - 1];
    return std::string_view(rows).substr(start, ends[index] - start);
  }
};

// ChunkReader reads one table in key order on its own thread, a little ahead of the stream. Each
// read is one short statement that takes no lock. A Snapshotter owns it, and calls it from the
// stream's thread. If a read fails, the last chunk has `failure` set.
class ChunkReader {
 public:
  struct Task {
    KeyedTable table;
    rows::RowLayout layout;
    SnapshotRequest request;
    std::string after_key;
    std::function<void()> on_chunk;  // Called on the reader's thread, under its mutex.
  };

  // `session` must outlive it; cancel that to cut a read short. `low` is the stream's position.
  ChunkReader(mysql::RowSession& session, Task task, Position low);

  const KeyedTable& table() const { return task_.table; }
  // Makes later reads see all before `position`, where Window::changes was `changes`.
  void RaiseLow(Position position, uint64_t changes);
  const Chunk* Front() const;  // Null if none is ready. It stays until Pop.
  void Pop();

 private:
  void Run(const std::stop_token& stop);
  Chunk Read(const std::stop_token& stop);
  void ConfirmKey();
  void ReadRange(Chunk& chunk);
  void ReadKeys(Chunk& chunk);
  bool Fetch(const std::string& clauses, Chunk& chunk);

  mysql::RowSession& session_;
  const Task task_;
  const std::string select_;
  std::string last_key_;
  size_t limit_ = 16;
  std::optional<uint64_t> visible_;

  mutable Mutex mutex_;
  std::condition_variable_any room_;
  Position low_ GUARDED_BY(mutex_);
  uint64_t low_changes_ GUARDED_BY(mutex_) = 0;
  std::deque<Chunk> chunks_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

// Rewrites a chunk's JSON values as the binlog would give them. It may ask the source for types.
void RewriteJsonColumns(mysql::RowSession& session, const KeyedTable& table,
                        const rows::RowLayout& layout, Chunk& chunk);

}  // namespace millrace::snapshot
