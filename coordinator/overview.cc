#include "coordinator/overview.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "coordinator/definition.h"
#include "coordinator/record_json.h"
#include "coordinator/status.h"
#include "coordinator/succession.h"
#include "coordinator/zk_cursor_store.h"

namespace millrace::coordinator {
namespace {

nlohmann::json DescribeConsumer(int16_t id, const ConsumerRecord& record, ConsumerStatus status,
                                Causes causes) {
  if (!record.damage.empty()) status = {ConsumerState::kBlocked, {record.damage, Cause::kDamaged}};
  nlohmann::json json = {{"clientId", id},
                         {"filter", record.filter},
                         {"state", NameOf(status.state)},
                         {"reason", status.problem.reason},
                         {"lagSeconds", nullptr}};
  if (causes == Causes::kShown) json["cause"] = status.problem.label();
  if (status.lag_seconds) json["lagSeconds"] = *status.lag_seconds;
  if (const auto snapshot = SnapshotSummary::Of(record))
    json["snapshot"] = SummaryToJson(*snapshot);
  if (!record.cursor) return json;
  const Position position = record.cursor->acknowledged.value_or(record.cursor->position);
  json.update({{"file", position.file},
               {"offset", position.offset},
               {"timestamp", position.timestamp},
               {"schemaVersion", record.cursor->schema_version}});
  if (position.gtids) json["gtids"] = position.gtids->ToString();
  return json;
}

}  // namespace

nlohmann::json ReadDestination(ZkClient& zk, const std::string& name, Causes causes) {
  const ZkPaths paths(name);
  const std::optional<Znode> running = zk.Get(paths.running(), Watch::kNo);
  const std::optional<Znode> leader = zk.Get(paths.leader(), Watch::kNo);
  LeaderStatus status =
      LeaderStatus::Parse(leader && running && leader->owner == running->owner ? leader->data : "");
  if (!running) status.state = DestinationState::kVacant;
  DestinationRecord record;
  DefinitionRecord definition;
  try {
    record = ZkCursorStore(zk, name, {}).Load().value_or(record);
    definition = DefinitionStore(zk, paths).Load();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable) throw;
    status.problem = Problem::Of(error);
  }
  nlohmann::json json = {{"name", name},
                         {"state", NameOf(status.state)},
                         {"reason", status.problem.reason},
                         {"leader", nullptr},
                         {"term", zk.Get(paths.epoch(), Watch::kNo).value_or(Znode()).version},
                         {"revision", definition.revision},
                         {"source", status.source},
                         {"tsdb", status.history},
                         {"warnings", status.warnings},
                         {"accepted", record.accepted.ToString()},
                         {"standbys", nlohmann::json::array()},
                         {"consumers", nlohmann::json::array()}};
  if (causes == Causes::kShown) json["cause"] = status.problem.label();
  if (running) json["leader"] = Running::Parse(running->data).address;
  for (const auto& [address, answer] : ReadCandidates(zk, paths)) {
    if (const auto stale = definition.Staleness(address)) json["warnings"].push_back(*stale);
    if (json["leader"] != address)
      json["standbys"].push_back({{"address", address}, {"unfit", answer.unfit}});
  }
  for (const auto& [id, consumer] : record.consumers) {
    json["consumers"].push_back(DescribeConsumer(id, consumer, status.consumers[id], causes));
  }
  return json;
}

nlohmann::json ReadOverview(ZkClient& zk, const std::string& only, Causes causes) {
  nlohmann::json destinations = nlohmann::json::array();
  for (const std::string& name : zk.Children(kDestinationsPath)) {
    if (only.empty() || name == only) destinations.push_back(ReadDestination(zk, name, causes));
  }
  nlohmann::json nodes = nlohmann::json::array();
  for (const std::string& address : zk.Children(kServersPath)) {
    const auto is_led = [&address](const nlohmann::json& each) {
      return each.at("leader") == address;
    };
    nodes.push_back({{"address", address}, {"leads", std::ranges::count_if(destinations, is_led)}});
  }
  return {{"nodes", nodes}, {"destinations", destinations}};
}

}  // namespace millrace::coordinator
