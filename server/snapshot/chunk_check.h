#pragma once

#include "server/snapshot/window.h"

namespace millrace::snapshot {

// Sends a copy no row that a cascade may have changed between its read and its place in the stream.
// The binlog does not tell which rows those are, so a second read does, while the stream stands
// still. A row that is the same before and after that place goes out. One that the stream has
// changed, the copy has already. Any other is held back, as the second read has it.
//
// It serves one ChunkReader, whose front stays until all of that chunk has been sent.
class ChunkCheck {
 public:
  // All references must outlive it.
  ChunkCheck(const config::MysqlSettings& source, std::stop_token stop, const KeyedTable& table,
             const rows::RowLayout& layout, Window& window)
      : source_(source), stop_(std::move(stop)), table_(table), layout_(layout), window_(window) {}

  // A cascade that `can_return` may give a row a value that it has had. False if two such may have
  // hidden each other from a check, so that the copy may have a wrong row.
  bool NoteCascade(bool can_return);

  // What was held back; it comes before the reader's front.
  const Chunk* held() const { return held_ ? &*held_ : nullptr; }
  bool IsInDoubt(const Chunk& chunk) const { return !chunk.ends.empty() && cascade_ > chunk.low; }
  // Returns what can be sent at `position`, without a last key. The rest, which may have no rows,
  // is held. Throws if the source cannot be read.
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
  // These are counts of the window.
  uint64_t cascade_ = 0;      // The latest.
  uint64_t returning_ = 0;    // The latest that can return a value.
  uint64_t checked_low_ = 0;  // Of the chunk that `held_` is left of.
};

}  // namespace millrace::snapshot
