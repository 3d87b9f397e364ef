#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "coordinator/destination_record.h"
#include "coordinator/managed_store.h"
#include "coordinator/status.h"
#include "coordinator/zk_client.h"

// These functions describe destinations in the JSON of docs/cluster.md. Those that take a ZkClient
// throw what it throws.
namespace millrace::coordinator {

// The members that tell who a consumer is and how it is doing, without its position.
nlohmann::json DescribeConsumer(int16_t id, const LeaderStatus& status,
                                const DestinationRecord& record);

// One item of the overview's "destinations", as if it had no leader and no standbys.
nlohmann::json DescribeDestination(const std::string& name, LeaderStatus status,
                                   const DestinationRecord& record,
                                   const std::optional<ManagedDefinition>& managed);

// The same as ZooKeeper shows it.
nlohmann::json ReadDestination(ZkClient& zk, const std::string& name);
std::vector<nlohmann::json> ReadDestinations(ZkClient& zk, const std::vector<std::string>& names);

// The nodes and destinations; all of those if `only` is empty.
nlohmann::json ReadOverview(ZkClient& zk, const std::string& only);

}  // namespace millrace::coordinator
