#pragma once

#include <set>
#include <thread>

#include "base/mutex.h"
#include "server/monitor/binlog_distance.h"
#include "server/source/source.h"

namespace millrace::monitor {

// SourcePoller lists one source's binlog files on a thread of its own, for all destinations that
// read that source. Collector owns it. Any thread may call it, and never waits for the source.
// After a poll has failed, the calls return nothing until one succeeds.
class SourcePoller {
 public:
  struct Extent {
    source::BinlogFile end;
    uint64_t bytes = 0;
    uint64_t retention_seconds = 0;  // 0 for no limit.
  };

  explicit SourcePoller(config::MysqlSettings settings);

  std::optional<Extent> extent() const;
  std::optional<Distance> Behind(const Position& position) const;
  // Returns the time until the source may purge the position's file; nothing if never or unknown.
  std::optional<int64_t> SecondsToPurge(const Position& position);

 private:
  void Run(const std::stop_token& stop);
  void Poll(source::Source& source, uint64_t retention_seconds);

  config::MysqlSettings settings_;
  mutable Mutex mutex_;
  bool is_up_ GUARDED_BY(mutex_) = false;
  BinlogDistance binlog_ GUARDED_BY(mutex_);
  uint64_t retention_seconds_ GUARDED_BY(mutex_) = 0;
  std::set<std::string> wanted_ GUARDED_BY(mutex_);  // Files whose creation time was asked for.
  std::map<std::string, uint32_t> created_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace millrace::monitor
