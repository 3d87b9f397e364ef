#include "server/admin/cluster.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "coordinator/overview.h"
#include "coordinator/succession.h"
#include "server/admin/stores.h"

namespace millrace::admin {
namespace {

constexpr std::chrono::seconds kSwitchoverPatience{30};
constexpr std::chrono::milliseconds kSwitchoverPollPeriod{20};

void RequireDestination(coordinator::ZkClient& zk, const std::string& name) {
  const std::vector<std::string> names = zk.Children(coordinator::kDestinationsPath);
  if (std::ranges::count(names, name) == 0) {
    throw NotFound(fmt::format("the cluster has no destination {}; it has: {}", name,
                               names.empty() ? "none" : Join(names, ", ")));
  }
}

}  // namespace

nlohmann::json ReadStatus(coordinator::ZkClient& zk, const std::string& destination) {
  if (!destination.empty()) RequireDestination(zk, destination);
  return coordinator::ReadOverview(zk, destination);
}

Switchover SwitchOver(coordinator::ZkClient& zk, const std::string& destination,
                      const std::string& successor) {
  RequireDestination(zk, destination);
  if (!successor.empty() &&
      coordinator::ReadDestination(zk, destination).at("leader") == successor) {
    return {.old_leader = successor, .leader = successor, .succeeded = true};
  }
  const std::string old =
      coordinator::RequestSwitchover(zk, coordinator::ZkPaths(destination), successor);
  for (const coordinator::Time deadline = zk.Now() + kSwitchoverPatience; zk.Now() < deadline;
       std::this_thread::sleep_for(kSwitchoverPollPeriod)) {
    const nlohmann::json now = coordinator::ReadDestination(zk, destination);
    const nlohmann::json& leader = now.at("leader");
    if (leader.is_null() || leader == old || now.at("state") == "starting") continue;
    Switchover result{old, leader, now.at("term"), now.at("state"), now.at("reason")};
    result.succeeded = result.problem.empty() && (successor.empty() || leader == successor);
    return result;
  }
  Fail(ErrorKind::kRefused, "no other node has taken {} over within {} s; see `millrace status`",
       destination, kSwitchoverPatience.count());
}

}  // namespace millrace::admin
