#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace millrace::binlog {

// Splits a binlog file into events. It may be a pipe.
class BinlogFile {
 public:
  // Throws kInvalid if it is no binlog, or an encrypted one.
  explicit BinlogFile(std::filesystem::path path);

  // Of the server that wrote it; 0 if its head does not tell.
  uint32_t server_version() const { return server_version_; }
  // Whether MariaDB never closed it. After a crash it then ends anywhere, even inside an event.
  bool left_open() const { return left_open_; }

  // The event is valid until the next call. One that is cut off ends the file if `may_be_cut`, and
  // else throws kCorrupt, with the place.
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
