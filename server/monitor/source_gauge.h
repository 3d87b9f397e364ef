#pragma once

#include <set>
#include <thread>

#include "base/mutex.h"
#include "server/monitor/binlog_distance.h"
#include "server/source/source.h"

namespace millrace::monitor {

// The thread that looks at one source's binlog, for all destinations that read it. Any thread may
// call, and never waits for the source. Nothing is known while the last look has failed.
class SourceGauge {
 public:
  struct Extent {
    source::BinlogFile end;
    uint64_t bytes = 0;
    uint64_t retention_seconds = 0;  // 0 for no limit.
  };

  explicit SourceGauge(config::MysqlSettings settings);

  std::optional<Extent> extent() const;
  std::optional<Distance> Behind(const Position& position) const;
  // Until the source may purge the position's file; nothing if it never does by itself.
  std::optional<int64_t> SecondsToPurge(const Position& position);

 private:
  void Run(const std::stop_token& stop);
  void Look(source::Source& source, uint64_t retention_seconds);

  config::MysqlSettings settings_;
  mutable Mutex mutex_;
  bool is_up_ GUARDED_BY(mutex_) = false;
  BinlogDistance ruler_ GUARDED_BY(mutex_);
  uint64_t retention_seconds_ GUARDED_BY(mutex_) = 0;
  std::set<std::string> wanted_ GUARDED_BY(mutex_);  // Files whose creation time was asked for.
  std::map<std::string, uint32_t> created_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace millrace::monitor
