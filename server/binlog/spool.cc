#include "server/binlog/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"

namespace millrace::binlog {
namespace {

constexpr size_t kWindowSize = 256 * 1024;

}  // namespace

void Spool::Append(std::string_view bytes) {
  if (tail_.size() + bytes.size() > kMemoryLimit) {
    Write(tail_);
    tail_.clear();
    if (bytes.size() > kMemoryLimit) return Write(bytes);
  }
  tail_ += bytes;
}

std::string_view Spool::Read(uint64_t offset, size_t size) {
  if (offset >= file_size_) return std::string_view(tail_).substr(offset - file_size_, size);
  if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
    window_.resize(std::min<uint64_t>(std::max(size, kWindowSize), file_size_ - offset));
    window_offset_ = offset;
    if (::lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) {
      FailOnFile("read a large transaction back from", *folder_);
    }
    if (ReadUpTo(file_, window_.data(), window_.size(), *folder_) != window_.size()) {
      Fail(ErrorKind::kUnavailable, "a temporary file in {} has shrunk", folder_->string());
    }
  }
  return std::string_view(window_).substr(offset - window_offset_, size);
}

void Spool::Truncate(uint64_t size) {
  if (size >= file_size_) return tail_.resize(size - file_size_);
  file_size_ = size;
  tail_.clear();
  std::string().swap(window_);
  if (size == 0) file_ = FileDescriptor();
}

void Spool::MoveToDisk() {
  Write(tail_);
  std::string().swap(tail_);
}

void Spool::Write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (!file_) {
    std::string name = *folder_ / "transaction-XXXXXX";
    file_ = FileDescriptor(::mkostemp(name.data(), O_CLOEXEC));
    if (!file_) FailOnFile("hold a large transaction in", *folder_);
    ::unlink(name.c_str());
  }
  if (::lseek(file_.get(), static_cast<off_t>(file_size_), SEEK_SET) < 0) {
    FailOnFile("hold a large transaction in", *folder_);
  }
  WriteAll(file_, bytes, *folder_);
  file_size_ += bytes.size();
}

}  // namespace millrace::binlog
