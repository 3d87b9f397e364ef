#pragma once

#include <deque>
#include <optional>

#include "server/source/source_checks.h"

namespace millrace::monitor {

struct Distance {
  uint64_t bytes = 0;
  int64_t seconds = 0;
};

// Measures positions against one server's binlog as it was last seen. It does no I/O, and takes
// times in seconds since the epoch.
class BinlogDistance {
 public:
  void Observe(const std::string& uuid, std::vector<source::BinlogFile> files, int64_t now);

  const std::vector<source::BinlogFile>& files() const { return files_; }
  // To the binlog's end; nothing for a place that is not in it. The seconds count from when the
  // binlog was first seen beyond the position, so an idle source gives none.
  std::optional<Distance> Behind(const Position& position, int64_t now) const;
  bool HasPurged(const Position& position) const;
  // The file whose creation closed the position's; empty if that is still written, or is not here.
  std::string NextFile(const Position& position) const;

 private:
  struct Sighting {
    source::BinlogFile end;
    int64_t time;
  };

  std::vector<source::BinlogFile>::const_iterator Find(const Position& position) const;

  std::string uuid_;
  std::vector<source::BinlogFile> files_;
  std::deque<Sighting> ends_;  // Each is further on than the one before.
};

}  // namespace millrace::monitor
