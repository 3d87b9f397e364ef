#pragma once

#include <functional>

#include "base/mutex.h"
#include "server/destination/report.h"
#include "server/monitor/source_poller.h"

namespace millrace::monitor {

struct StageView {
  std::string_view name;  // read, delivered, acked or stored.
  Position position;
  std::optional<Distance> behind;
};

struct TrendPoint {
  int64_t time;
  double rows_per_second;  // Acknowledged.
  std::optional<int64_t> lag_seconds;
};

struct ConsumerView {
  std::array<StageView, 4> stages;
  std::optional<int64_t> seconds_to_purge;
  std::vector<TrendPoint> trend;
};

struct DestinationView {
  destination::Report report;
  std::optional<SourcePoller::Extent> source;
  std::map<int16_t, ConsumerView> consumers;
};

// Collector compares this node's destinations with their sources' binlogs, for the metrics and the
// status. Its thread samples each consumer, to keep a trend of ten minutes. Monitor owns it, and
// any thread may call Collect, which never waits for a server and leaves out what is not known.
class Collector {
 public:
  using Describe = std::function<std::vector<destination::Report>()>;

  explicit Collector(Describe describe);

  std::vector<DestinationView> Collect();

 private:
  struct Trend {
    uint64_t rows = 0;
    std::deque<TrendPoint> points;
  };
  using Consumer = std::pair<std::string, int16_t>;

  void Sample();

  const Describe describe_;
  Mutex mutex_;
  std::map<std::string, SourcePoller> pollers_ GUARDED_BY(mutex_);
  std::map<Consumer, Trend> trends_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace millrace::monitor
