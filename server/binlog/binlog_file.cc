#include "server/binlog/binlog_file.h"

#include <fcntl.h>

#include <utility>

#include "base/error.h"
#include "server/binlog/event_checker.h"
#include "tsdb/statement.h"

namespace millrace::binlog {
namespace {

constexpr size_t kReadSize = 256 * 1024;
// Where the server's version lies in the format description, which is the first event.
constexpr size_t kVersionOffset = kHeaderSize + 2;
constexpr size_t kVersionSize = 50;

}  // namespace

BinlogFile::BinlogFile(std::filesystem::path path)
    : path_(std::move(path)), file_(OpenFile(path_, O_RDONLY)) {
  const std::string_view magic = Peek(kFirstEventOffset);
  if (magic == "\375bin") {
    Fail(
        ErrorKind::kInvalid,
        "{} is encrypted; copy it from its server with mysqlbinlog --read-from-remote-server --raw",
        path_.string());
  }
  if (magic != "\376bin") Fail(ErrorKind::kInvalid, "{} is not a binlog file", path_.string());
  offset_ = begin_ = kFirstEventOffset;
  const std::string_view head = Peek(kVersionOffset + kVersionSize);
  if (head.size() < kVersionOffset) return;
  server_version_ = ParseServerVersion(head.substr(kVersionOffset));
  left_open_ =
      tsdb::IsMariaDb(server_version_) && (head[kFlagsOffset] & EventHeader::kFileInUse) != 0;
}

std::optional<std::string_view> BinlogFile::Next(bool may_be_cut) try {
  if (Peek(1).empty() || (may_be_cut && Peek(kHeaderSize).size() < kHeaderSize))
    return std::nullopt;
  const EventHeader header = ParseHeader(Peek(kHeaderSize));
  // A server flags this event as ignorable when it sends it, because it has decrypted the rest.
  if (header.type == EventType::kStartEncryption && (header.flags & EventHeader::kIgnorable) == 0) {
    Fail(ErrorKind::kInvalid,
         "the file is encrypted; copy it from its server with mariadb-binlog "
         "--read-from-remote-server --raw");
  }
  const size_t size = header.size;
  const std::string_view event = Peek(size);
  if (event.size() < size) {
    if (may_be_cut) return std::nullopt;
    Fail(ErrorKind::kCorrupt, "an event of {} bytes is cut off after {}", size, event.size());
  }
  begin_ += size;
  offset_ += size;
  return event;
} catch (const Error& error) {
  Fail(error.type(), "at {}:{}: {}", path_.filename().string(), offset_, error.what());
}

std::string_view BinlogFile::Peek(size_t size) {
  for (bool more = true; more && buffer_.size() - begin_ < size;) {
    buffer_.erase(0, std::exchange(begin_, 0));
    const size_t held = buffer_.size();
    buffer_.resize(held + kReadSize);
    buffer_.resize(held + ReadUpTo(file_, &buffer_[held], kReadSize, path_));
    more = buffer_.size() > held;
  }
  return std::string_view(buffer_).substr(begin_, size);
}

}  // namespace millrace::binlog
