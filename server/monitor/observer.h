#pragma once

#include <functional>

#include "base/mutex.h"
#include "server/destination/report.h"
#include "server/monitor/source_gauge.h"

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
  std::optional<SourceGauge::Extent> source;
  std::map<int16_t, ConsumerView> consumers;
};

// Holds this node's destinations against their sources, and keeps the last minutes of each
// consumer. Any thread may call; it never waits for a server.
class Observer {
 public:
  using Describe = std::function<std::vector<destination::Report>()>;

  explicit Observer(Describe describe);

  std::vector<DestinationView> Look();

 private:
  struct Trend {
    uint64_t rows = 0;
    std::deque<TrendPoint> points;
  };
  using Consumer = std::pair<std::string, int16_t>;

  void Sample();
  SourceGauge& GaugeOf(const config::MysqlSettings& source) REQUIRES(mutex_);

  const Describe describe_;
  Mutex mutex_;
  std::map<std::string, std::unique_ptr<SourceGauge>> gauges_ GUARDED_BY(mutex_);
  std::map<Consumer, Trend> trends_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace millrace::monitor
