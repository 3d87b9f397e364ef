#include "client/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

namespace millrace::client {

SpillFile::SpillFile(std::filesystem::path folder)
    : folder_(std::move(folder)), file_(OpenFile(folder_, O_RDWR | O_TMPFILE)) {}

void SpillFile::Append(std::string_view entry) {
  const uint64_t size = entry.size();
  WriteAll(file_, {reinterpret_cast<const char*>(&size), sizeof size}, folder_);
  WriteAll(file_, entry, folder_);
  size_ += sizeof size + size;
}

void SpillFile::ReadAt(uint64_t offset, char* out, size_t size) const {
  if (::pread(file_.get(), out, size, static_cast<off_t>(offset)) != static_cast<ssize_t>(size)) {
    FailOnFile("read a transaction back from", folder_);
  }
}

void SpillFile::ForEach(const std::function<void(std::string_view entry)>& visit) const {
  std::string entry;
  for (uint64_t offset = 0, size = 0; offset < size_; offset += sizeof size + size) {
    ReadAt(offset, reinterpret_cast<char*>(&size), sizeof size);
    entry.resize(size);
    ReadAt(offset + sizeof size, entry.data(), size);
    visit(entry);
  }
}

}  // namespace millrace::client
