#pragma once

#include <string>

#include "coordinator/zk_client.h"
#include "server/monitor/observer.h"

namespace millrace::monitor {

// The answer of /api/status, which docs/monitoring.md describes. `keeper` is null on a single node;
// this waits for it.
std::string StatusJson(const std::string& node, const std::vector<DestinationView>& views,
                       coordinator::ZkClient* zk);

}  // namespace millrace::monitor
