#include "server/stream/block_writer.h"

#include <algorithm>
#include <utility>

namespace millrace::stream {
namespace {

constexpr size_t kLargestBlock = 128 * 1024;

}  // namespace

BlockWriter::BlockWriter(const config::BufferSettings& settings, Publish publish)
    : max_entries_(settings.entries),
      block_size_(std::min(kLargestBlock, settings.most_bytes())),
      publish_(std::move(publish)) {}

char* BlockWriter::Allocate(size_t entry_size, bool is_table_ddl) {
  const size_t size = format::FieldSize(entry_size);
  if (used_ + size > capacity_ || block_.entries.size() >= max_entries_ ||
      gtid_bytes_ > block_size_) {
    if (used_ > 0) {
      Flush();
      is_busy_ = true;
    }
    const size_t wanted = std::max(size, is_busy_ ? block_size_ : block_size_ / 16);
    if (wanted > capacity_) {
      capacity_ = wanted;
      bytes_ = std::make_unique_for_overwrite<char[]>(capacity_);
    }
  }
  block_.entries.push_back({static_cast<uint32_t>(entry_size), is_table_ddl});
  return &bytes_[std::exchange(used_, used_ + size)];
}

void BlockWriter::Reach(const binlog::Boundary& boundary) {
  unfinished_.reset();
  if (!block_.marks.empty()) gtid_bytes_ += boundary.MemoryBeyond(block_.marks.back().boundary);
  if (!block_.marks.empty() && block_.marks.back().entries_before == block_.entries.size()) {
    block_.marks.back().boundary = boundary;
  } else {
    block_.marks.push_back({block_.entries.size(), boundary});
  }
}

void BlockWriter::Flush() {
  if (block_.entries.empty() && block_.marks.empty()) return;
  // The buffer counts entries, not the memory around them, so a block is never mostly empty.
  if (used_ > capacity_ - capacity_ / 4) {
    block_.bytes = std::move(bytes_);
    capacity_ = 0;
  } else if (used_ > 0) {
    auto exact = std::make_unique_for_overwrite<char[]>(used_);
    std::memcpy(exact.get(), bytes_.get(), used_);
    block_.bytes = std::move(exact);
  }
  used_ = gtid_bytes_ = 0;
  block_.unfinished = unfinished_;
  publish_(std::exchange(block_, {}));
}

void BlockWriter::Abandon() {
  const size_t whole = block_.marks.empty() ? 0 : block_.marks.back().entries_before;
  for (; block_.entries.size() > whole; block_.entries.pop_back()) {
    used_ -= format::FieldSize(block_.entries.back().size);
  }
}

}  // namespace millrace::stream
