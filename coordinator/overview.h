#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "coordinator/zk_client.h"

namespace millrace::coordinator {

// Whether each reason comes with its cause, as it does for the status page.
enum class Causes { kLeftOut, kShown };

// The cluster as ZooKeeper shows it, in the JSON that docs/cluster.md describes. It covers all
// destinations if `only` is empty.
nlohmann::json ReadOverview(ZkClient& zk, const std::string& only,
                            Causes causes = Causes::kLeftOut);
// One item of its "destinations".
nlohmann::json ReadDestination(ZkClient& zk, const std::string& name,
                               Causes causes = Causes::kLeftOut);

}  // namespace millrace::coordinator
