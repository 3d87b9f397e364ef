#include "server/admin/listing.h"

#include "coordinator/overview.h"
#include "coordinator/status_file.h"
#include "coordinator/zk_paths.h"
#include "server/config/keys.h"

namespace millrace::admin {
namespace {

using Json = nlohmann::json;

Json DescribeLocal(Stores& stores, const std::string& name) {
  coordinator::LeaderStatus status{.state = coordinator::DestinationState::kVacant};
  coordinator::DestinationRecord record;
  std::optional<coordinator::ManagedDefinition> managed;
  try {
    managed = stores.FindManaged(name);
    const config::DestinationSettings storage = stores.configuration().LoadStorage(name, !managed);
    const auto& live = stores.server().status;
    status =
        (live ? live(name) : coordinator::ReadStatusFile(storage.data_folder)).value_or(status);
    if (live && status.state == coordinator::DestinationState::kVacant)
      status.state = coordinator::DestinationState::kStarting;
    record = stores.OpenCursors(storage)->Load().value_or(record);
  } catch (const Error& error) {
    status.state = coordinator::DestinationState::kBlocked;
    status.problem = coordinator::Problem::Of(error);
  }
  return coordinator::DescribeDestination(name, std::move(status), record, managed);
}

// A node that cannot load a destination is no candidate, so ZooKeeper does not know its reason.
Json WithOwnFailure(Stores& stores, Json destination) {
  const auto& live = stores.server().status;
  const auto own =
      live && destination.at("leader").is_null() ? live(destination.at("name")) : std::nullopt;
  if (own && own->troubled())
    destination.update({{"state", NameOf(own->state)},
                        {"reason", own->problem.reason},
                        {"cause", own->problem.label()}});
  return destination;
}

}  // namespace

Json ListDestinations(Stores& stores) {
  Json list = Json::array();
  if (stores.clustered()) {
    for (Json& each : coordinator::ReadDestinations(
             stores.zk(), stores.zk().Children(coordinator::kDestinationsPath)))
      list.push_back(WithOwnFailure(stores, std::move(each)));
    return list;
  }
  std::vector<std::string> names = stores.Names();
  std::ranges::sort(names);
  for (const std::string& name : names) list.push_back(DescribeLocal(stores, name));
  return list;
}

Json StatusOfDestination(Stores& stores, const std::string& name) {
  if (!stores.Has(name) &&
      !(stores.clustered() &&
        stores.zk().Get(coordinator::ZkPaths(name).root(), coordinator::Watch::kNo))) {
    throw NotFound(fmt::format("there is no destination {}", name));
  }
  if (!stores.clustered()) return DescribeLocal(stores, name);
  return WithOwnFailure(stores, coordinator::ReadDestination(stores.zk(), name));
}

Properties PropertiesOfDestination(Stores& stores, const std::string& name) {
  if (const auto managed = stores.FindManaged(name)) return managed->current().properties;
  Properties properties;
  if (!stores.IsInFiles(name)) return properties;
  try {
    for (const config::EffectiveValue& value :
         stores.configuration().LoadDestination(name).values) {
      if (value.origin != "default") properties.try_emplace(value.key, value.value);
    }
  } catch (const Error&) {
    return properties;  // The status tells what is wrong with the files.
  }
  return properties;
}

uint32_t RunningRevision(Stores& stores, const std::string& name) try {
  if (!stores.FindManaged(name)) return 0;
  const auto record = stores.OpenCursors(stores.configuration().LoadStorage(name, false))->Load();
  return record ? record->revision : 0;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kUnavailable) throw;
  return 0;  // The status tells of the damage.
}

Json ListOutputs(Stores& stores, const std::string& destination) {
  std::map<std::string, Json> outputs;
  const Json status = StatusOfDestination(stores, destination);
  for (const Json& consumer : status.at("consumers")) {
    if (!consumer.at("output").is_null()) outputs[consumer.at("name")] = consumer;
  }
  try {
    for (const auto& [name, output] : stores.Load(destination).settings.outputs) {
      coordinator::LeaderStatus unstarted;
      unstarted.consumers[output.client_id] = {.output = name, .output_type = output.type};
      Json described = coordinator::DescribeConsumer(output.client_id, unstarted, {});
      described["filter"] = output.filter;
      outputs.try_emplace(name, std::move(described));
    }
  } catch (
      const Error& error) {  // This node cannot load it, which does not hide what runs elsewhere.
    if (error.kind() == ErrorKind::kUnavailable) throw;
  }
  for (auto& [name, output] : outputs) output["properties"] = Json::object();
  for (const auto& [key, value] : PropertiesOfDestination(stores, destination)) {
    const std::optional<config::OutputKey> parts = config::SplitOutputKey(key);
    const auto output = parts ? outputs.find(std::string(parts->name)) : outputs.end();
    if (output != outputs.end()) output->second["properties"][std::string(parts->rest)] = value;
  }
  Json list = Json::array();
  for (auto& [name, output] : outputs) list.push_back(std::move(output));
  return list;
}

Json StatusOfOutput(Stores& stores, const std::string& destination, const std::string& output) {
  for (const Json& each : ListOutputs(stores, destination)) {
    if (each.at("name") == output) return each;
  }
  throw NotFound(fmt::format("{} has no output {}", destination, output));
}

bool MayBeBlockedByRow(const Json& output) {
  return output.at("cause") == NameOf(Cause::kTooLarge) ||
         output.at("cause") == NameOf(Cause::kTarget);
}

bool HasBlocked(const Json& destination) {
  const auto is_blocked = [](const Json& each) { return each.at("state") == "blocked"; };
  const Json& consumers = destination.at("consumers");
  return is_blocked(destination) || std::any_of(consumers.begin(), consumers.end(), is_blocked);
}

}  // namespace millrace::admin
