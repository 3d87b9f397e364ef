#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace millrace::binlog {

// BinlogFile splits a binlog file, or a pipe, into events. `millrace decode` owns one and uses it
// from one thread. Errors name the file.
class BinlogFile {
 public:
  // Throws kInvalid if the file is not a binlog, or is encrypted.
  explicit BinlogFile(std::filesystem::path path);

  // The version of the server that wrote the file; 0 if the first event does not give it.
  uint32_t server_version() const { return server_version_; }
  // Whether MariaDB never closed the file. After a crash, it may end even inside an event.
  bool left_open() const { return left_open_; }

  // The event is valid until the next call. A truncated event throws kCorrupt with its offset,
  // unless `may_be_cut`, which treats it as the end of the file.
  std::optional<std::string_view> Next(bool may_be_cut = false);

 private:
  // Makes `size` unread bytes available, unless the file ends first.
  std::string_view Peek(size_t size);

  std::filesystem::path path_;
  FileDescriptor file_;
  std::string buffer_;
  size_t begin_ = 0;
  uint64_t offset_ = 0;
  uint32_t server_version_ = 0;
  bool left_open_ = false;
};

}  // namespace millrace::binlog
