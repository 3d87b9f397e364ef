#pragma once

#include <deque>
#include <optional>

#include "server/source/source_checks.h"

namespace millrace::monitor {

struct Distance {
  uint64_t bytes = 0;
  int64_t seconds = 0;
};

// BinlogDistance measures how far positions lag behind one server's binlog, as it was last seen. It
// does no I/O, and takes times in seconds since the epoch. A SourcePoller owns it, under its mutex.
class BinlogDistance {
 public:
  void Observe(const std::string& uuid, std::vector<source::BinlogFile> files, int64_t now);

  const std::vector<source::BinlogFile>& files() const { return files_; }
  // Returns the distance to the binlog's end, or nothing if the position is not in this binlog. The
  // seconds count from when the binlog was first seen past the position, so an idle source gives 0.
  std::optional<Distance> Behind(const Position& position, int64_t now) const;
  bool HasPurged(const Position& position) const;
  // Returns the file after the position's file; empty if that one is the last, or is not listed.
  std::string NextFile(const Position& position) const;

 private:
  struct Sighting {
    source::BinlogFile end;
    int64_t time;
  };

  std::vector<source::BinlogFile>::const_iterator Find(const Position& position) const;

  std::string uuid_;
  std::vector<source::BinlogFile> files_;
  std::deque<Sighting> ends_;  // Where the binlog has ended, in ascending order.
};

}  // namespace millrace::monitor
