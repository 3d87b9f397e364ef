#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

namespace millrace::rows {

// TextArena holds the texts of one row. One text at a time is open and may grow; finished texts
// never move. It belongs to one reader, and so to one thread.
class TextArena {
 public:
  // Clear frees a block that is larger than this.
  static constexpr size_t kMaxKeptBytes = size_t{1} << 20;

  // Returns the end of the open text, with room for `count` bytes. Pass the new end to Commit.
  char* Reserve(size_t count) {
    if (count > static_cast<size_t>(limit_ - end_)) [[unlikely]] {
      Grow(count);
    }
    return end_;
  }
  void Commit(char* end) { end_ = end; }
  void Append(std::string_view text) { Commit(std::ranges::copy(text, Reserve(text.size())).out); }

  // Closes the open text, which stays valid until Clear, and opens an empty one.
  std::string_view Finish() {
    const std::string_view text(open_, end_);
    open_ = end_;
    return text;
  }

  void Clear() {
    full_blocks_.clear();
    if (capacity() > kMaxKeptBytes) [[unlikely]] {
      block_.reset();
      limit_ = nullptr;
    }
    open_ = end_ = block_.get();
  }

  size_t capacity() const { return limit_ - block_.get(); }

 private:
  void Grow(size_t count);

  std::unique_ptr<char[]> block_;
  std::vector<std::unique_ptr<char[]>> full_blocks_;
  char* open_ = nullptr;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace millrace::rows
