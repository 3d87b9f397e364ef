#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/files.h"

namespace millrace::binlog {

// Bytes that are kept in memory while they are few, and in an unnamed file beyond that. A failure
// of the disk throws kUnavailable.
class Spool {
 public:
  static constexpr size_t kMemoryLimit = size_t{4} << 20;

  // `folder` must outlive it.
  explicit Spool(const std::filesystem::path& folder) : folder_(&folder) {}

  uint64_t size() const { return file_size_ + tail_.size(); }
  size_t memory() const { return tail_.capacity(); }

  void Append(std::string_view bytes);
  // The bytes of one earlier Append. Valid until the next call of any method.
  std::string_view Read(uint64_t offset, size_t size);
  void Truncate(uint64_t size);
  // Gives up its memory, for a spool that will wait.
  void MoveToDisk();

 private:
  void Write(std::string_view bytes);

  const std::filesystem::path* folder_;
  FileDescriptor file_;
  uint64_t file_size_ = 0;
  std::string tail_;  // What follows the file.
  std::string window_;
  uint64_t window_offset_ = 0;
};

}  // namespace millrace::binlog
