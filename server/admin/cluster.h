#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "coordinator/zk_client.h"

// These operations on a cluster need only ZooKeeper. They throw kInvalid for an unknown
// destination.

namespace millrace::admin {

// Returns coordinator::ReadOverview, of all destinations if `destination` is empty.
nlohmann::json ReadStatus(coordinator::ZkClient& zk, const std::string& destination);

struct Switchover {
  std::string old_leader;
  std::string leader;  // The same if the successor led already; then the next three are not set.
  int32_t term = 0;
  std::string state;
  std::string problem;     // Why the new leader does not deliver; empty if it does.
  bool succeeded = false;  // The node that was asked for leads, and has no problem.
};

// Hands the lead to `successor`, or to any standby if that is empty, and waits until the new leader
// has started. Throws kRefused if there is no such standby, or if none takes over within 30 s.
Switchover SwitchOver(coordinator::ZkClient& zk, const std::string& destination,
                      const std::string& successor);

}  // namespace millrace::admin
