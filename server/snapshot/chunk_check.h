#pragma once

#include "server/snapshot/window.h"

namespace millrace::snapshot {

// ChunkCheck holds back the rows that a cascade may have changed since their chunk was read. The
// binlog does not name them, so it reads the chunk again while the stream waits. A row that is the
// same in both reads is sent. A row that the stream has changed is dropped, since the copy has it.
// Any other row is held, with the values of the second read.
//
// A Snapshotter owns it, on the stream's thread. It serves one ChunkReader, whose front chunk must
// stay until all of its rows have been sent.
class ChunkCheck {
 public:
  // All references must outlive it.
  ChunkCheck(const config::MysqlSettings& source, std::stop_token stop, const KeyedTable& table,
             const rows::RowLayout& layout, Window& window)
      : source_(source), stop_(std::move(stop)), table_(table), layout_(layout), window_(window) {}

  // A cascade that `can_return` may give a row an earlier value again. Returns false if two such
  // cascades may have cancelled out between the reads, so that the copy may have a wrong row.
  bool NoteCascade(bool can_return);

  // The rows that were held back. They go before the reader's front chunk.
  const Chunk* held() const { return held_ ? &*held_ : nullptr; }
  bool IsInDoubt(const Chunk& chunk) const { return !chunk.ends.empty() && cascade_ > chunk.low; }
  // Returns the rows that can be sent at `position`, in a chunk without a last key. Holds the rest,
  // even if it is empty. Throws if the source cannot be read.
  Chunk Split(const Chunk& chunk, const Position& position);
  void Release() { held_.reset(); }

 private:
  Chunk ReadAgain(const Chunk& chunk, const std::unordered_map<std::string, size_t>& by_key);

  const config::MysqlSettings& source_;
  const std::stop_token stop_;
  const KeyedTable& table_;
  const rows::RowLayout& layout_;
  Window& window_;
  std::optional<mysql::RowSession> session_;
  std::optional<Chunk> held_;
  // These are values of Window::changes.
  uint64_t cascade_ = 0;      // At the latest cascade.
  uint64_t returning_ = 0;    // At the latest cascade that can return a value.
  uint64_t checked_low_ = 0;  // Chunk::low of the chunk that `held_` came from.
};

}  // namespace millrace::snapshot
