#pragma once

#include <functional>
#include <memory>

#include "server/format/entry_encoder.h"
#include "server/stream/entry_buffer.h"

namespace millrace::stream {

// BlockWriter gathers entries into blocks, so that the buffer is locked once for many of them. A
// Stream owns it, and only that thread calls it. It throws what `publish` throws.
class BlockWriter : public format::EntryOutput {
 public:
  using Publish = std::function<void(Block block)>;

  // A block holds no more than the buffer of `settings` does, or else one entry.
  BlockWriter(const config::BufferSettings& settings, Publish publish);

  void Open(const binlog::Boundary& after) override { unfinished_ = after; }
  char* Allocate(size_t entry_size, bool is_table_ddl) override;
  void CountRows(uint32_t rows) override { block_.entries.back().rows = rows; }
  void Reach(const binlog::Boundary& boundary) override;

  // Publishes what there is.
  void Flush();
  // Drops the unpublished entries of a transaction that cannot be finished.
  void Abandon();

 private:
  const size_t max_entries_;
  const size_t block_size_;
  const Publish publish_;

  Block block_;
  std::optional<binlog::Boundary> unfinished_;
  std::unique_ptr<char[]> bytes_;
  size_t capacity_ = 0;
  size_t used_ = 0;
  size_t gtid_bytes_ = 0;  // Of the block's marks.
  bool is_busy_ = false;   // Until a block has overflowed, a small one will do.
};

}  // namespace millrace::stream
