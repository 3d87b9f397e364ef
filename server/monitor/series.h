#pragma once

#include <prometheus/metric_family.h>

#include "client/consumer.h"
#include "server/apply/applier.h"
#include "server/monitor/collector.h"

namespace millrace::monitor {

// SeriesOf returns Canal's metrics and ours, which docs/monitoring.md lists. `zookeeper_up` is
// absent on a single node.
std::vector<prometheus::MetricFamily> SeriesOf(const std::vector<DestinationView>& views,
                                               std::optional<bool> zookeeper_up);

// ApplySeries returns the metrics that `millrace apply` serves.
std::vector<prometheus::MetricFamily> ApplySeries(const std::string& destination,
                                                  const apply::Applier::Progress& progress,
                                                  const client::Stats& stats);

}  // namespace millrace::monitor
