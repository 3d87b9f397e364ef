#pragma once

#include <string>

#include "coordinator/zk_client.h"
#include "server/monitor/collector.h"

namespace millrace::monitor {

// StatusJson returns the body of /api/status, which docs/monitoring.md describes. It blocks while
// it reads ZooKeeper, and puts a failure to do so in the JSON. `zk` is null on a single node.
std::string StatusJson(const std::string& node, const std::vector<DestinationView>& views,
                       coordinator::ZkClient* zk, bool has_admin);

}  // namespace millrace::monitor
