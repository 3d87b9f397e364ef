#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "coordinator/keeper.h"

namespace millrace::coordinator {

// The cluster as ZooKeeper shows it, in the JSON that docs/cluster.md describes. It covers all
// destinations if `only` is empty.
nlohmann::json ReadOverview(Keeper& keeper, const std::string& only);
// One item of its "destinations".
nlohmann::json ReadDestination(Keeper& keeper, const std::string& name);

}  // namespace millrace::coordinator
