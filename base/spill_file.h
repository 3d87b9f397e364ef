#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/files.h"

namespace millrace {

// SpillOptions says when a SpillFile turns to the disk, and how it words its errors.
struct SpillOptions {
  static constexpr size_t kDefaultMemoryLimit = size_t{4} << 20;

  size_t memory_limit = kDefaultMemoryLimit;
  // Each stands for ACTION in the message "cannot ACTION FOLDER: REASON".
  const char* create_action = "hold a large transaction in";
  const char* read_action = "read";
};

// SpillFile holds bytes in memory up to a limit, and the rest in a file that has no name. Only its
// owner's thread may call it. A failure of the disk throws kUnavailable, and names the folder.
// Every rows event passes through it, so the paths that stay in memory are inline.
class SpillFile {
 public:
  // `folder` must outlive it.
  explicit SpillFile(const std::filesystem::path& folder, SpillOptions options = {})
      : folder_(&folder), options_(options) {}

  uint64_t size() const { return file_size_ + tail_.size(); }
  size_t memory() const { return tail_.capacity(); }

  void Append(std::string_view bytes) {
    if (tail_.size() + bytes.size() > options_.memory_limit) return Spill(bytes);
    tail_ += bytes;
  }
  // Returns the bytes of one earlier Append. They are valid until the next call of any method.
  std::string_view Read(uint64_t offset, size_t size) { return Read(offset, size, buffer_); }
  void Truncate(uint64_t size) {
    size >= file_size_ ? tail_.resize(size - file_size_) : TruncateFile(size);
  }
  void MoveToDisk();  // Frees the memory, for bytes that have long to wait.

 private:
  friend class SpilledRecords;

  struct ReadBuffer {
    std::string bytes;
    uint64_t offset = 0;
  };

  std::string_view Read(uint64_t offset, size_t size, ReadBuffer& buffer) const {
    if (offset >= file_size_) return std::string_view(tail_).substr(offset - file_size_, size);
    if (offset < buffer.offset || offset + size > buffer.offset + buffer.bytes.size())
      Fill(buffer, offset, size);
    return std::string_view(buffer.bytes).substr(offset - buffer.offset, size);
  }
  void Fill(ReadBuffer& buffer, uint64_t offset, size_t size) const;
  void Spill(std::string_view bytes);
  void Write(std::string_view bytes);
  void TruncateFile(uint64_t size);

  const std::filesystem::path* folder_;
  SpillOptions options_;
  FileDescriptor file_;
  uint64_t file_size_ = 0;
  std::string tail_;  // The bytes that follow those in the file.
  ReadBuffer buffer_;
};

// SpilledRecords is a list of byte strings in a SpillFile, and fails as that does. Once its owner
// has stopped appending, any number of threads may call ForEach, also from within `visit`.
class SpilledRecords {
 public:
  explicit SpilledRecords(const std::filesystem::path& folder, SpillOptions options = {})
      : folder_(std::make_unique<std::filesystem::path>(folder)), file_(*folder_, options) {}

  uint64_t count() const { return count_; }
  void Append(std::string_view record);
  void ForEach(const std::function<void(std::string_view record)>& visit) const;

 private:
  std::unique_ptr<std::filesystem::path> folder_;  // A move must not change its address.
  SpillFile file_;
  uint64_t count_ = 0;
};

}  // namespace millrace
