#pragma once

#include <prometheus/metric_family.h>

#include "server/monitor/collector.h"

namespace millrace::monitor {

// SeriesOf returns Canal's metrics and ours, which docs/monitoring.md lists. `zookeeper_up` is
// absent on a single node.
std::vector<prometheus::MetricFamily> SeriesOf(const std::vector<DestinationView>& views,
                                               std::optional<bool> zookeeper_up);

}  // namespace millrace::monitor
