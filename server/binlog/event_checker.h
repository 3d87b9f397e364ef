#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "server/binlog/event.h"

namespace millrace::binlog {

// EventChecker verifies the size, checksum and offset of each event of one dump or file. It tracks
// the offset in 64 bits, because event headers have only 32. A GroupReader owns it; one thread.
class EventChecker {
 public:
  // Set `gaps` for a dump by GTID, which leaves out transactions. The first event must have a
  // checksum, or be a format description.
  EventChecker(std::string file, uint64_t offset, bool gaps);

  // Throws kCorrupt for a bad event, and does not advance then.
  Event Check(std::string_view bytes);

  // Where the next event is due.
  const std::string& file() const { return file_; }
  uint64_t offset() const { return offset_; }
  uint32_t server_version() const { return server_version_; }

  // After a gap, only an offset's low 32 bits are known. The lowest match from `offset` on is used.
  void ExpectNoLessThan(uint64_t offset) { floor_ = offset; }

 private:
  uint64_t OffsetOf(const EventHeader& header) const;

  std::string file_;
  uint64_t offset_;
  uint64_t floor_ = 0;
  bool gaps_;
  bool checksums_ = true;
  uint32_t server_version_ = 0;
};

// Gives 80033 for "8.0.33-log", plus tsdb::kMariaDb for MariaDB; 0 if `text` is not a version.
uint32_t ParseServerVersion(std::string_view text);
// Throws kRefused if `server_version` is known and is older than `first`.
void RequireVersion(uint32_t server_version, uint32_t first);

}  // namespace millrace::binlog
