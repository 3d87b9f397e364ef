#include "coordinator/overview.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/threads.h"
#include "coordinator/definition.h"
#include "coordinator/record_json.h"
#include "coordinator/status.h"
#include "coordinator/succession.h"
#include "coordinator/zk_cursor_store.h"

namespace millrace::coordinator {
namespace {

Json DescribeStored(int16_t id, const LeaderStatus& status, const DestinationRecord& record) {
  Json json = DescribeConsumer(id, status, record);
  const auto found = record.consumers.find(id);
  const ConsumerRecord& consumer =
      found != record.consumers.end() ? found->second : ConsumerRecord();
  json["filter"] = consumer.filter;
  if (!consumer.damage.empty()) {
    json.update({{"state", NameOf(ConsumerState::kBlocked)},
                 {"reason", consumer.damage},
                 {"cause", NameOf(Cause::kDamaged)}});
  }
  if (!consumer.cursor) return json;
  const Position position = consumer.cursor->acknowledged.value_or(consumer.cursor->position);
  json.update({{"file", position.file},
               {"offset", position.offset},
               {"timestamp", position.timestamp},
               {"schemaVersion", consumer.cursor->schema_version}});
  if (position.gtids) json["gtids"] = position.gtids->ToString();
  return json;
}

}  // namespace

Json DescribeConsumer(int16_t id, const LeaderStatus& status, const DestinationRecord& record) {
  const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
  const auto found = status.consumers.find(id);
  const ConsumerStatus& live = found != status.consumers.end() ? found->second : ConsumerStatus();
  const std::string name = live.output.empty() ? record.OutputOf(id) : live.output;
  Json json = {{"clientId", id},
               {"name", name.empty() ? std::to_string(id) : name},
               {"state", NameOf(live.state)},
               {"reason", live.problem.reason},
               {"cause", live.problem.label()},
               {"lagSeconds", or_null(live.lag_seconds)},
               {"connected", or_null(live.connected)},
               {"peer", live.peer},
               {"lastRequest", or_null(live.last_request)},
               {"output", nullptr}};
  if (record.consumers.contains(id)) {
    if (const auto snapshot = SnapshotSummary::Of(record.consumers.at(id)))
      json["snapshot"] = SummaryToJson(*snapshot);
  }
  if (name.empty()) return json;
  const OutputRecord& stored =
      record.outputs.contains(name) ? record.outputs.at(name) : OutputRecord();
  // Only a leader that knows outputs says whether its consumers are connected.
  json["output"] = {{"type", live.output.empty() ? stored.type : live.output_type},
                    {"paused", stored.paused},
                    {"leftover", live.output.empty() && live.connected.has_value()},
                    {"setAside", stored.set_aside.size()}};
  return json;
}

Json DescribeDestination(const std::string& name, LeaderStatus status,
                         const DestinationRecord& record,
                         const std::optional<ManagedDefinition>& managed) {
  const bool is_on_hold = managed && managed->is_on_hold;
  if (is_on_hold) status.state = DestinationState::kPaused;
  if (managed && managed->is_being_removed)
    status.warnings.emplace_back("its removal has not ended; if this stays, remove it again");
  std::set<int16_t> ids;
  for (const auto& [id, consumer] : record.consumers) ids.insert(id);
  for (const auto& [id, consumer] : status.consumers) {
    if (!consumer.output.empty()) ids.insert(id);
  }
  Json consumers = Json::array();
  for (const int16_t id : ids) consumers.push_back(DescribeStored(id, status, record));
  return {{"name", name},
          {"state", NameOf(status.state)},
          {"reason", status.problem.reason},
          {"cause", status.problem.label()},
          {"owner", managed ? "api" : "files"},
          {"paused", record.paused || is_on_hold},
          {"leader", nullptr},
          {"term", 0},
          {"revision", managed ? managed->current().number : 0},
          {"source", status.source},
          {"tsdb", status.history},
          {"warnings", status.warnings},
          {"accepted", record.accepted.ToString()},
          {"standbys", Json::array()},
          {"consumers", consumers}};
}

Json ReadDestination(ZkClient& zk, const std::string& name) {
  const ZkPaths paths(name);
  const std::optional<Znode> running = zk.Get(paths.running(), Watch::kNo);
  const std::optional<Znode> leader = zk.Get(paths.leader(), Watch::kNo);
  LeaderStatus status =
      LeaderStatus::Parse(leader && running && leader->owner == running->owner ? leader->data : "");
  if (!running) status.state = DestinationState::kVacant;
  DestinationRecord record;
  DefinitionRecord definition;
  std::optional<ManagedDefinition> managed;
  try {
    managed = ZkManagedStore(zk).Load(name);
    record = ZkCursorStore(zk, name, {}).Load().value_or(record);
    definition = DefinitionStore(zk, paths).Load();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable) throw;
    status.problem = Problem::Of(error);
  }
  Json json = DescribeDestination(name, std::move(status), record, managed);
  json["term"] = zk.Get(paths.epoch(), Watch::kNo).value_or(Znode()).version;
  if (!managed) json["revision"] = definition.revision;
  if (running) json["leader"] = Running::Parse(running->data).address;
  for (const auto& [address, answer] : ReadCandidates(zk, paths)) {
    if (const auto stale = definition.Staleness(address)) json["warnings"].push_back(*stale);
    if (json["leader"] != address)
      json["standbys"].push_back({{"address", address}, {"unfit", answer.unfit}});
  }
  return json;
}

// Each takes a dozen reads, so the round trips of many have to overlap.
std::vector<Json> ReadDestinations(ZkClient& zk, const std::vector<std::string>& names) {
  constexpr size_t kNamesPerThread = 16;
  constexpr size_t kMostThreads = 16;
  std::vector<Json> destinations(names.size());
  std::atomic<size_t> next = 0;
  const auto read = [&] {
    for (size_t i = next++; i < names.size(); i = next++)
      destinations[i] = ReadDestination(zk, names[i]);
  };
  std::vector<std::future<void>> others;
  while (others.size() < std::min(kMostThreads, names.size() / kNamesPerThread)) {
    try {
      others.push_back(RunAsync(read));
    } catch (const Error&) {
      break;  // The status is needed most when threads have run out.
    }
  }
  read();
  for (std::future<void>& other : others) other.get();
  return destinations;
}

nlohmann::json ReadOverview(ZkClient& zk, const std::string& only) {
  std::vector<std::string> names = zk.Children(kDestinationsPath);
  std::erase_if(names, [&only](const std::string& name) { return !only.empty() && name != only; });
  const Json destinations = ReadDestinations(zk, names);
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
