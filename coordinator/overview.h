#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "coordinator/zk_client.h"

namespace millrace::coordinator {

// These functions describe the cluster as ZooKeeper shows it, in the JSON of docs/cluster.md. They
// throw what the ZkClient throws.

enum class Causes { kLeftOut, kShown };  // The status page shows each reason with its cause.

// Covers all destinations if `only` is empty.
nlohmann::json ReadOverview(ZkClient& zk, const std::string& only,
                            Causes causes = Causes::kLeftOut);
// One item of the overview's "destinations".
nlohmann::json ReadDestination(ZkClient& zk, const std::string& name,
                               Causes causes = Causes::kLeftOut);

}  // namespace millrace::coordinator
