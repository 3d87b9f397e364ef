#include "server/binlog/event_checker.h"

#include <libdeflate.h>

#include <algorithm>
#include <charconv>

#include "base/byte_reader.h"
#include "tsdb/statement.h"

namespace millrace::binlog {
namespace {

constexpr size_t kChecksumSize = 4;
constexpr size_t kMaxFileName = 512;
constexpr uint32_t kFirstWithChecksums = 50601;

void VerifyChecksum(std::string_view event) {
  if (event.size() < kHeaderSize + kChecksumSize) {
    Fail(ErrorKind::kCorrupt, "an event of {} bytes has no room for its checksum", event.size());
  }
  const size_t size = event.size() - kChecksumSize;
  const uint32_t stored = ByteReader(event.substr(size)).U32();
  const uint32_t computed = libdeflate_crc32(0, event.data(), size);
  if (stored != computed) {
    Fail({ErrorKind::kCorrupt, Cause::kDamaged},
         "the event is damaged: its checksum is {:08x}, its bytes give {:08x}", stored, computed);
  }
}

struct Format {
  uint32_t server_version;
  bool checksums;
};

// The event ends with the checksum algorithm and, whichever that is, four bytes for a checksum.
Format ParseFormat(std::string_view event) {
  ByteReader in(event.substr(kHeaderSize));
  const uint16_t binlog_version = in.U16();
  const uint32_t server_version = ParseServerVersion(in.Bytes(50));
  RequireVersion(server_version, kFirstWithChecksums);
  in.Skip(4);
  const uint8_t header_size = in.U8();
  in.Skip(1 + kChecksumSize);
  const auto algorithm = static_cast<uint8_t>(event[event.size() - kChecksumSize - 1]);
  if (binlog_version != 4 || header_size != kHeaderSize || algorithm > 1) {
    Fail(ErrorKind::kCorrupt, "unknown binlog format: version {}, header of {} bytes, checksum {}",
         binlog_version, header_size, algorithm);
  }
  // MySQL clears this flag when it closes the file, so the checksum is computed without it.
  std::string closed(event);
  closed[kFlagsOffset] = static_cast<char>(closed[kFlagsOffset] & ~EventHeader::kFileInUse);
  const size_t size = closed.size() - kChecksumSize;
  closed[size - 1] = 1;
  if (algorithm == 1) {
    VerifyChecksum(closed);
  } else if (libdeflate_crc32(0, closed.data(), size) == ByteReader(event.substr(size)).U32()) {
    Fail({ErrorKind::kCorrupt, Cause::kDamaged},
         "the event is damaged: it has a checksum, and says that it has none");
  }
  return {server_version, algorithm == 1};
}

}  // namespace

uint32_t ParseServerVersion(std::string_view text) {
  uint32_t version = 0;
  for (int part = 0; part < 3; ++part) {
    uint8_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc()) return 0;
    version = version * 100 + number;
    text.remove_prefix(std::min<size_t>(text.size(), end - text.data() + 1));
  }
  return text.find("MariaDB") == std::string_view::npos ? version : tsdb::kMariaDb + version;
}

void RequireVersion(uint32_t server_version, uint32_t first) {
  const uint32_t number = server_version % tsdb::kMariaDb;
  if (number == 0 || number >= first) return;
  Fail(ErrorKind::kRefused,
       "this binlog was written by {} {}.{}.{}; Millrace reads those of MySQL from 5.7 and of "
       "MariaDB from 10.5 on",
       tsdb::IsMariaDb(server_version) ? "MariaDB" : "MySQL", number / 10000, number / 100 % 100,
       number % 100);
}

EventChecker::EventChecker(std::string file, uint64_t offset, bool gaps)
    : file_(std::move(file)), offset_(offset), gaps_(gaps) {}

Event EventChecker::Check(std::string_view bytes) {
  const EventHeader header = ParseHeader(bytes);
  if (header.size != bytes.size()) {
    Fail(ErrorKind::kCorrupt, "an event declares {} bytes and has {}", header.size, bytes.size());
  }
  Event event{.type = header.type,
              .flags = header.flags,
              .place = {offset_, header.size, header.timestamp, header.server_id},
              .body = bytes.substr(kHeaderSize)};
  const bool format = header.type == EventType::kFormatDescription;
  if (format) {
    const Format found = ParseFormat(bytes);
    server_version_ = found.server_version;
    checksums_ = found.checksums;
  } else if (checksums_) {
    VerifyChecksum(bytes);
    event.body.remove_suffix(kChecksumSize);
  }

  // A dump that starts further on repeats the head of the file, without offsets.
  const bool of_head = format || header.type == EventType::kStartEncryption;
  event.in_file = !event.is_heartbeat() && !(of_head && header.end_offset == 0) &&
                  (header.flags & EventHeader::kArtificial) == 0;
  if (event.in_file) event.place.offset = OffsetOf(header);

  if (header.type == EventType::kRotate) {
    ByteReader in(event.body);
    const uint64_t offset = in.U64();
    if (in.empty() || in.remaining() > kMaxFileName) {
      Fail(ErrorKind::kCorrupt, "a rotate event has a file name of {} bytes", in.remaining());
    }
    if (in.rest() != file_) floor_ = 0;
    file_ = in.rest();
    offset_ = offset;
  } else if (event.in_file) {
    offset_ = event.place.offset + header.size;
  }
  return event;
}

uint64_t EventChecker::OffsetOf(const EventHeader& header) const {
  const uint32_t start = header.end_offset - header.size;
  if (start == static_cast<uint32_t>(offset_)) return offset_;
  // From 11.4 on, MariaDB gives no offsets inside a transaction.
  if (header.end_offset == 0 && tsdb::IsMariaDb(server_version_)) return offset_;
  if (!gaps_) {
    Fail(ErrorKind::kCorrupt, "the next event says that it starts at offset {}", start);
  }
  const uint64_t from = std::max(offset_, floor_);
  return from + (start - static_cast<uint32_t>(from));
}

}  // namespace millrace::binlog
