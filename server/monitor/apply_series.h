#pragma once

#include <prometheus/metric_family.h>

#include "client/consumer.h"
#include "server/apply/applier.h"

namespace millrace::monitor {

// Returns the metrics that `millrace apply` serves.
std::vector<prometheus::MetricFamily> ApplySeries(const std::string& destination,
                                                  const apply::Applier::Progress& progress,
                                                  const client::Stats& stats);

}  // namespace millrace::monitor
