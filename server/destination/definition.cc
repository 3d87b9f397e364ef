#include "server/destination/definition.h"

#include <array>
#include <concepts>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"
#include "server/config/keys.h"

namespace millrace::destination {
namespace {

using Values = std::map<std::string, std::string>;

constexpr const char* kDigestKey = "millrace.instance.mask.digest";  // Stands for the secret.
constexpr const char* kSnapshotKey = "millrace.instance.snapshot";
constexpr const char* kStoredOrigin = "the cluster's definition";
// Those of a broker's own keys that decide where records go.
constexpr std::array kBrokerKeys = {"rabbitmq.virtual.host", "rabbitmq.exchange", "rabbitmq.queue",
                                    "rabbitmq.routingKey", "pulsarmq.topicTenantPrefix"};

// These call `visit(key, member)` for each member that is stored as it is.
template <typename Mq, typename Visit>
void ForEachMqMember(Mq& mq, const Visit& visit) {
  visit("canal.mq.flatMessage", mq.flat);
  visit("canal.instance.memory.rawEntry", mq.raw_entries);
  visit("transaction markers in packets", mq.keeps_markers);
  visit("canal.mq.topic", mq.routing.topic);
  visit("canal.mq.dynamicTopic", mq.routing.dynamic_topic);
  visit("canal.mq.partition", mq.routing.partition);
  visit("canal.mq.partitionsNum", mq.routing.partitions);
  visit("canal.mq.partitionHash", mq.routing.partition_hash);
  visit("canal.mq.dynamicTopicPartitionNum", mq.routing.partition_counts);
  visit("canal.mq.database.hash", mq.routing.hashes_database);
  visit("canal.mq.dynamicTopic as typed", mq.routing.dynamic_topic_as_typed);
  visit("canal.mq.partitionHash as typed", mq.routing.partition_hash_as_typed);
  visit("canal.mq.dynamicTopicPartitionNum as typed", mq.routing.partition_counts_as_typed);
}

template <typename Settings, typename Visit>
void ForEachMember(Settings& settings, const Visit& visit) {
  auto& filter = settings.filter;
  visit("canal.instance.filter.regex", filter.tables);
  visit("canal.instance.filter.black.regex", filter.black_tables);
  visit("canal.instance.filter.regex as typed", filter.tables_as_typed);
  visit("canal.instance.filter.black.regex as typed", filter.black_tables_as_typed);
  visit("canal.instance.filter.field", filter.columns);
  visit("canal.instance.filter.black.field", filter.black_columns);
  visit("millrace.instance.mask", filter.masks);
  visit("millrace.instance.mask.future", filter.future_tables);
  visit("canal.instance.filter.query.dml", filter.drop_query_dml);
  visit("canal.instance.filter.query.ddl", filter.drop_query_ddl);
  visit("canal.instance.filter.query.dcl", filter.drop_query_dcl);
  visit("canal.instance.filter.dml.insert", filter.drop_inserts);
  visit("canal.instance.filter.dml.update", filter.drop_updates);
  visit("canal.instance.filter.dml.delete", filter.drop_deletes);
  visit("canal.instance.filter.transaction.entry", filter.drop_transaction_markers);
  visit("canal.instance.gtidon", settings.show_gtids);
  visit("millrace.instance.statement.text", settings.source.statements_as_text);
  visit("millrace.instance.timezone", settings.time_zone);
  if (settings.mq) ForEachMqMember(*settings.mq, visit);
}

// The keys here lack the output's prefix.
template <typename Output, typename Visit>
void ForEachOutputMember(Output& output, const Visit& visit) {
  visit("filter", output.filter);
  visit("initial snapshot", output.takes_snapshot);
  visit("sets rows aside", output.sets_rows_aside);
  visit("has a clientId", output.has_chosen_id);
  if (output.mq) ForEachMqMember(*output.mq, visit);
  if (!output.copy) return;
  visit("map", output.copy->mapping);
  visit("ddl", output.copy->ddl);
  visit("allowTriggers", output.copy->allows_triggers);
  visit("allowEmptyTarget", output.copy->allows_empty_target);
  visit("allowExistingRows", output.copy->allows_existing_rows);
}

std::string TextOf(const config::Value& member) { return member.text; }
std::string TextOf(const auto& member) { return fmt::format("{}", member); }

template <typename Member>
void Assign(Member& member, const std::string& key, const std::string& text) {
  const config::Value value{key, text, kStoredOrigin};
  if constexpr (std::same_as<Member, config::Value>) {
    if (member.text != text) member = value;
  } else if constexpr (std::same_as<Member, bool>) {
    member = ToFlag(value, false);
  } else if constexpr (std::same_as<Member, uint32_t>) {
    member = static_cast<uint32_t>(ToNumber(value, 0, UINT32_MAX));
  } else {
    member = text;
  }
}

void AssignBrokerKeys(config::MqSettings& mq, const Values& wanted) {
  for (const char* key : kBrokerKeys) {
    Assign(mq.keys.values[key], key, wanted.at(key));
    if (wanted.at(key).empty()) mq.keys.values.erase(key);
  }
}

Values ValuesOf(const config::OutputSettings& output) {
  Values values = {{"type", output.type}, {"clientId", TextOf(output.client_id)}};
  ForEachOutputMember(output,
                      [&](const char* key, const auto& member) { values[key] = TextOf(member); });
  if (!output.mq) return values;
  for (const char* key : kBrokerKeys) values[key] = output.mq->keys[key].text;
  return values;
}

config::OutputSettings DefinedOutput(const std::string& name, Values wanted,
                                     const config::DestinationSettings& files) {
  config::OutputSettings output = config::OutputSettings::OfType(name, wanted["type"]);
  wanted.merge(ValuesOf(output));
  if (wanted.size() != ValuesOf(output).size() || (!output.mq && !output.copy)) {
    output.obstacle = "the cluster's definition of it needs a later release";
  } else if (const auto own = files.outputs.find(name);
             own != files.outputs.end() && own->second.type == output.type) {
    output = own->second;
  } else {
    output.obstacle = "the leader's files lack it, and with it its address and login; update them";
  }
  output.client_id = NumberOrZero<int16_t>(wanted.at("clientId"));
  ForEachOutputMember(output,
                      [&](const char* key, auto& member) { Assign(member, key, wanted.at(key)); });
  if (output.mq) AssignBrokerKeys(*output.mq, wanted);
  return output;
}

Values ValuesWithoutOutputs(const config::DestinationSettings& settings) {
  const config::ServerMode mode = settings.mq ? settings.mq->mode : config::ServerMode::kTcp;
  const std::string& secret = settings.filter.mask_secret;
  Values values = {{coordinator::kModeKey, NameOf(mode)},
                   {kDigestKey, secret.empty() ? "" : ToHex(HmacSha256(secret, kDigestKey))},
                   {kSnapshotKey, settings.initial_snapshot ? "initial" : "never"}};
  ForEachMember(settings,
                [&](const char* key, const auto& member) { values[key] = TextOf(member); });
  if (!settings.mq) return values;
  for (const char* key : kBrokerKeys) values[key] = settings.mq->keys[key].text;
  return values;
}

// Returns the defaults of the keys that the mode of `settings` has. The default mode is tcp.
Values DefaultsFor(const config::DestinationSettings& settings) {
  config::DestinationSettings defaults;
  if (settings.mq) defaults.mq = config::MqSettings{};
  Values values = ValuesWithoutOutputs(defaults);
  values[coordinator::kModeKey] = NameOf(config::ServerMode::kTcp);
  return values;
}

// The mode and the digest of the mask secret, unless they are the defaults.
Values NodesPartOf(const config::DestinationSettings& settings) {
  const Values own = ValuesWithoutOutputs(settings);
  Values values;
  if (settings.mq) values[coordinator::kModeKey] = own.at(coordinator::kModeKey);
  if (!own.at(kDigestKey).empty()) values[kDigestKey] = own.at(kDigestKey);
  return values;
}

config::DestinationSettings WithInherited(config::DestinationSettings settings, Values inherited) {
  Values nodes_part;
  for (const char* key : {coordinator::kModeKey, kDigestKey})
    nodes_part.insert(inherited.extract(key));
  if (nodes_part != NodesPartOf(settings))
    Fail(ErrorKind::kRefused, "canal.serverMode or the mask secret is not that of {}",
         kStoredOrigin);
  if (inherited == settings.inherited) return settings;
  return settings.with_inherited(inherited);
}

}  // namespace

Values DefiningValues(const config::DestinationSettings& settings) {
  Values values = ValuesWithoutOutputs(settings);
  for (const auto& [name, output] : settings.outputs) {
    for (const auto& [key, value] : ValuesOf(output)) values[output.key(key)] = value;
  }
  return values;
}

coordinator::Definition DefinitionOf(const config::DestinationSettings& settings) {
  if (settings.revision != 0) {
    Values values = NodesPartOf(settings);
    values.insert(settings.inherited.begin(), settings.inherited.end());
    return values;
  }
  Values defaults = DefaultsFor(settings);
  for (const auto& [name, output] : settings.outputs) {
    for (const auto& [key, value] : ValuesOf(config::OutputSettings::OfType(name, output.type)))
      defaults[output.key(key)] = key == "type" ? "" : value;
  }
  Values values = DefiningValues(settings);
  std::erase_if(values, [&](const auto& each) { return defaults.at(each.first) == each.second; });
  return values;
}

bool IsSameOutput(const config::OutputSettings& a, const config::OutputSettings& b) {
  return a.name == b.name && a.digest == b.digest && a.obstacle == b.obstacle &&
         ValuesOf(a) == ValuesOf(b);
}

bool IsSameButForOutputs(const config::DestinationSettings& a,
                         const config::DestinationSettings& b) {
  return a.digest == b.digest && (a.revision == 0) == (b.revision == 0) &&
         ValuesWithoutOutputs(a) == ValuesWithoutOutputs(b);
}

config::DestinationSettings WithDefinition(config::DestinationSettings settings,
                                           const coordinator::Definition& definition) {
  if (settings.revision != 0) return WithInherited(std::move(settings), definition);
  const Values own = ValuesWithoutOutputs(settings);
  Values wanted;
  std::map<std::string, Values> of_outputs;
  for (const auto& [key, value] : definition) {
    const std::optional<config::OutputKey> parts = config::SplitOutputKey(key);
    (parts ? of_outputs[std::string(parts->name)][std::string(parts->rest)] : wanted[key]) = value;
  }
  std::map<std::string, config::OutputSettings> outputs;
  for (const auto& [name, values] : of_outputs)
    outputs[name] = DefinedOutput(name, values, settings);
  settings.outputs = std::move(outputs);
  wanted.merge(DefaultsFor(settings));
  if (const char* key = coordinator::kModeKey; wanted.at(key) != own.at(key)) {
    Fail(ErrorKind::kRefused, "{} is {} here, and {} in {}", key, own.at(key), wanted.at(key),
         kStoredOrigin);
  }
  if (wanted.at(kDigestKey).empty()) {
    settings.filter.mask_secret.clear();
  } else if (wanted.at(kDigestKey) != own.at(kDigestKey)) {
    Fail(ErrorKind::kRefused, "millrace.instance.mask.secret is not that of {}", kStoredOrigin);
  }
  for (const auto& [key, value] : wanted) {
    if (!own.contains(key)) {
      Fail(ErrorKind::kRefused, "{} has {}, which this release does not know", kStoredOrigin, key);
    }
  }

  ForEachMember(settings,
                [&](const char* key, auto& member) { Assign(member, key, wanted.at(key)); });
  settings.initial_snapshot.reset();
  if (wanted.at(kSnapshotKey) == "initial")
    settings.initial_snapshot = {.rate = settings.snapshot_rate};
  if (settings.mq) AssignBrokerKeys(*settings.mq, wanted);
  return settings;
}

}  // namespace millrace::destination
