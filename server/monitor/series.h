#pragma once

#include <prometheus/metric_family.h>

#include "server/monitor/observer.h"

namespace millrace::monitor {

// Canal's series and ours; docs/monitoring.md lists them. `zookeeper_up` is nothing on a single
// node.
std::vector<prometheus::MetricFamily> SeriesOf(const std::vector<DestinationView>& views,
                                               std::optional<bool> zookeeper_up);

}  // namespace millrace::monitor
