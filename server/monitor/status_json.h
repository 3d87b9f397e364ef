#pragma once

#include <string>

#include "coordinator/keeper.h"
#include "server/monitor/observer.h"

namespace millrace::monitor {

// The answer of /api/status, which docs/monitoring.md describes. `keeper` is null on a single node;
// this waits for it.
std::string StatusJson(const std::string& node, const std::vector<DestinationView>& views,
                       coordinator::Keeper* keeper);

}  // namespace millrace::monitor
