#include "base/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/byte_reader.h"
#include "base/error.h"

namespace millrace {

void SpillFile::MoveToDisk() {
  Write(tail_);
  std::string().swap(tail_);
}

void SpillFile::Fill(ReadBuffer& buffer, uint64_t offset, size_t size) const {
  constexpr size_t kReadAhead = size_t{256} << 10;
  std::string& bytes = buffer.bytes;
  bytes.resize(std::min<uint64_t>(std::max(size, kReadAhead), file_size_ - offset));
  buffer.offset = offset;
  for (size_t filled = 0; filled < bytes.size();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::pread(
        file_.get(), &bytes[filled], bytes.size() - filled, static_cast<off_t>(offset + filled)));
    if (count < 0) FailOnFile(options_.read_action, *folder_);
    if (count == 0)
      Fail(ErrorKind::kUnavailable, "a temporary file in {} has shrunk", folder_->string());
    filled += count;
  }
}

void SpillFile::Spill(std::string_view bytes) {
  Write(tail_);
  tail_.clear();
  if (bytes.size() > options_.memory_limit) return Write(bytes);
  tail_ += bytes;
}

void SpillFile::Write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (!file_) {
    std::string name = *folder_ / "transaction-XXXXXX";
    file_ = FileDescriptor(::mkostemp(name.data(), O_CLOEXEC));
    if (!file_) FailOnFile(options_.create_action, *folder_);
    ::unlink(name.c_str());
  }
  for (size_t written = 0; written < bytes.size();) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::pwrite(file_.get(), &bytes[written], bytes.size() - written,
                                    static_cast<off_t>(file_size_ + written)));
    if (count < 0) FailOnFile("write to", *folder_);
    written += count;
  }
  file_size_ += bytes.size();
}

void SpillFile::TruncateFile(uint64_t size) {
  file_size_ = size;
  tail_.clear();
  std::string().swap(buffer_.bytes);
  if (size == 0) file_ = FileDescriptor();
}

void SpilledRecords::Append(std::string_view record) {
  const uint64_t size = record.size();
  file_.Append({reinterpret_cast<const char*>(&size), sizeof size});
  file_.Append(record);
  ++count_;
}

void SpilledRecords::ForEach(const std::function<void(std::string_view record)>& visit) const {
  SpillFile::ReadBuffer buffer;
  for (uint64_t offset = 0, size = 0; offset < file_.size(); offset += sizeof size + size) {
    size = ByteReader(file_.Read(offset, sizeof size, buffer)).U64();
    visit(file_.Read(offset + sizeof size, size, buffer));
  }
}

}  // namespace millrace
