#include "server/rows/text_arena.h"

#include <utility>

namespace millrace::rows {

void TextArena::Grow(size_t count) {
  constexpr size_t kFirstBlockBytes = 4096;
  const std::string_view open(open_, end_);
  // Doubling stops at what Clear keeps, so that a huge value does not inflate the blocks after it.
  const size_t size = std::max(
      {kFirstBlockBytes, std::min(2 * capacity(), kMaxKeptBytes), 2 * open.size() + count});
  auto block = std::make_unique_for_overwrite<char[]>(size);
  end_ = std::ranges::copy(open, block.get()).out;
  if (open_ != block_.get()) full_blocks_.push_back(std::move(block_));
  block_ = std::move(block);
  open_ = block_.get();
  limit_ = open_ + size;
}

}  // namespace millrace::rows
