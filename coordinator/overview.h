#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "coordinator/zk_client.h"

namespace millrace::coordinator {

// The cluster as ZooKeeper shows it, in the JSON that docs/cluster.md describes. It covers all
// destinations if `only` is empty.
nlohmann::json ReadOverview(ZkClient& zk, const std::string& only);
// One item of its "destinations".
nlohmann::json ReadDestination(ZkClient& zk, const std::string& name);

}  // namespace millrace::coordinator
