#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "server/binlog/event.h"

namespace millrace::binlog {

// Verifies the size, checksum and place of each event of one dump or file, and follows the offset
// in 64 bits, where headers have 32.
class EventChecker {
 public:
  // `gaps` is for a dump by GTID, which leaves out transactions. The first event has a checksum,
  // or is a format description.
  EventChecker(std::string file, uint64_t offset, bool gaps);

  // Throws kCorrupt, and then stays where it was.
  Event Check(std::string_view bytes);

  // Where the next event is due.
  const std::string& file() const { return file_; }
  uint64_t offset() const { return offset_; }
  uint32_t server_version() const { return server_version_; }

  // After a gap, an offset is taken to be the first that fits from here on.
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

// 80033 for "8.0.33-log", with tsdb::kMariaDb added for MariaDB; 0 for what does not start so.
uint32_t ParseServerVersion(std::string_view text);
// Throws kRefused, naming the server, if a binlog's is known to be older than `first`.
void RequireVersion(uint32_t server_version, uint32_t first);

}  // namespace millrace::binlog
