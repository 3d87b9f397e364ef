#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "proto/files.h"

namespace millrace::binlog {

// Splits a binlog file into events. It may be a pipe.
class BinlogFile {
 public:
  // Throws kInvalid if it is no binlog, or an encrypted one.
  explicit BinlogFile(std::filesystem::path path);

  // The event is valid until the next call. Throws kCorrupt, with the place, if it is cut off.
  std::optional<std::string_view> Next();

 private:
  // Makes `size` unread bytes available, unless the file ends first.
  std::string_view Peek(size_t size);

  std::filesystem::path path_;
  FileDescriptor file_;
  std::string buffer_;
  size_t begin_ = 0;
  uint64_t offset_ = 0;
};

}  // namespace millrace::binlog
