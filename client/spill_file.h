#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "base/files.h"

namespace millrace::client {

// The entries of one large transaction, in a file without a name. Throws kUnavailable.
class SpillFile {
 public:
  explicit SpillFile(std::filesystem::path folder);

  void Append(std::string_view entry);
  void ForEach(const std::function<void(std::string_view entry)>& visit) const;

 private:
  void ReadAt(uint64_t offset, char* out, size_t size) const;

  std::filesystem::path folder_;
  FileDescriptor file_;
  uint64_t size_ = 0;
};

}  // namespace millrace::client
