#include "server/destination/definition.h"

#include <array>
#include <concepts>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"

namespace millrace::destination {
namespace {

using Values = std::map<std::string, std::string>;

constexpr const char* kDigestKey = "millrace.instance.mask.digest";  // Stands for the secret.
constexpr const char* kSnapshotKey = "millrace.instance.snapshot";
constexpr const char* kStoredOrigin = "the cluster's definition";
// Those of a broker's own keys that decide where records go.
constexpr std::array kBrokerKeys = {"rabbitmq.virtual.host", "rabbitmq.exchange", "rabbitmq.queue",
                                    "rabbitmq.routingKey", "pulsarmq.topicTenantPrefix"};

// Calls `visit(key, member)` for each member that is stored as it is.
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
  if (!settings.mq) return;
  auto& mq = *settings.mq;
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

// Returns the defaults of the keys that the mode of `settings` has. The default mode is tcp.
Values DefaultsFor(const config::DestinationSettings& settings) {
  config::DestinationSettings defaults;
  if (settings.mq) defaults.mq = config::MqSettings{};
  Values values = DefiningValues(defaults);
  values[coordinator::kModeKey] = NameOf(config::ServerMode::kTcp);
  return values;
}

}  // namespace

Values DefiningValues(const config::DestinationSettings& settings) {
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

coordinator::Definition DefinitionOf(const config::DestinationSettings& settings) {
  const Values defaults = DefaultsFor(settings);
  Values values = DefiningValues(settings);
  std::erase_if(values, [&](const auto& each) { return defaults.at(each.first) == each.second; });
  return values;
}

config::DestinationSettings WithDefinition(config::DestinationSettings settings,
                                           const coordinator::Definition& definition) {
  const Values own = DefiningValues(settings);
  Values wanted = definition;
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
  if (!settings.mq) return settings;
  for (const char* key : kBrokerKeys) {
    Assign(settings.mq->keys.values[key], key, wanted.at(key));
    if (wanted.at(key).empty()) settings.mq->keys.values.erase(key);
  }
  return settings;
}

}  // namespace millrace::destination
