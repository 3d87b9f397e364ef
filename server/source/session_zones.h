#pragma once

#include <map>
#include <optional>
#include <string>

#include "server/source/source.h"

namespace millrace::source {

// SessionZones turns a session's time zone into a UTC offset, which means the same on any server.
// Only the source knows what SYSTEM is, and another server may not have loaded a named zone. A DDL
// context owns it, on the stream's thread. It fails as Source does.
class SessionZones {
 public:
  struct Offset {
    std::string text;         // See exact::kUtcOffset.
    std::string local_times;  // See exact::kLocalTimes.
    bool varies = false;      // The zone has other offsets at other times.
  };

  // Returns nothing if the zone is an offset already, or the source does not know it.
  std::optional<Offset> OffsetFor(const std::string& zone, const tsdb::Statement& statement,
                                  uint32_t time, const Connector& connect);

 private:
  std::map<std::string, Offset> constant_;  // A cache of the zones whose offset never varies.
};

// Whether an ALTER of `table` converts stored values between instants and local times.
bool ConvertsByZone(const tsdb::Statement& statement, const tsdb::Table& table);

}  // namespace millrace::source
