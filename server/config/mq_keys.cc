#include <array>

#include "base/text.h"
#include "server/config/key_readers.h"
#include "server/config/locations.h"
#include "server/config/reloading.h"

namespace millrace::config {
namespace {

// The names after "canal.mq." that Canal had before 1.1.5. They still win over the new ones,
// but not over an output's own.
constexpr auto kOldNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"servers", "kafka.bootstrap.servers"},
    {"servers", "rabbitmq.host"},
    {"acks", "kafka.acks"},
    {"compressionType", "kafka.compression.type"},
    {"batchSize", "kafka.batch.size"},
    {"lingerMs", "kafka.linger.ms"},
    {"maxRequestSize", "kafka.max.request.size"},
    {"kafka.kerberos.enable", "kafka.kerberos.enable"},
    {"kafka.kerberos.krb5.file", "kafka.kerberos.krb5.file"},
    {"kafka.kerberos.jaas.file", "kafka.kerberos.jaas.file"},
});

BrokerKeys ReadBrokerKeys(ValueReader& reader, ServerMode mode,
                          const std::filesystem::path& folder) {
  BrokerKeys keys{.folder = folder};
  const auto take = [&](std::string_view name, std::string_view as) {
    if (!reader.Peek(name).text.empty()) keys.values[std::string(as)] = reader.Read(name);
  };
  const std::string family = ToLower(NameOf(mode)) + ".";
  for (const std::string& name : reader.KeysStartingWith(family)) take(name, name);
  for (const auto& [old, name] : kOldNames) {
    const bool is_of_output = keys[std::string(name)].key.starts_with(kOutputPrefix);
    if (name.starts_with(family) && !is_of_output) take("canal.mq." + std::string(old), name);
  }
  for (const char* name :
       {"canal.aliyun.uid", "millrace.mq.message.limit", "millrace.mq.trustStore"}) {
    take(name, name);
  }
  keys.trusted_certificates = keys["millrace.mq.trustStore"].As([&](const std::string& url) {
    return url.empty() ? net::Reloadable<std::string>()
                       : TrustStoreFile(ResolveFileUrl(folder, url),
                                        reader.Read("millrace.mq.trustStorePassword").text);
  });
  return keys;
}

}  // namespace

MqSettings ReadMqSettings(ValueReader& reader, ServerMode mode,
                          const std::filesystem::path& folder) {
  const std::string prefix = "canal.mq.";
  MqSettings settings{
      mode,
      {reader.Read(prefix + "topic"), ReadNameList(reader, prefix + "dynamicTopic"),
       ReadNameList(reader, prefix + "partitionHash"),
       ReadNameList(reader, prefix + "dynamicTopicPartitionNum"),
       static_cast<uint32_t>(reader.Number(prefix + "partition", 0, INT32_MAX)),
       static_cast<uint32_t>(
           std::max<int64_t>(1, reader.Number(prefix + "partitionsNum", 0, INT32_MAX))),
       reader.Flag(prefix + "database.hash"), reader.AsTyped(prefix + "dynamicTopic"),
       reader.AsTyped(prefix + "partitionHash"),
       reader.AsTyped(prefix + "dynamicTopicPartitionNum")},
      ReadBrokerKeys(reader, mode, folder),
      reader.Flag(prefix + "flatMessage"),
      reader.Flag("millrace.mq.fence")};
  const RoutingSettings& routing = settings.routing;
  if (routing.topic.text.empty() && routing.dynamic_topic.text.empty() &&
      mode != ServerMode::kRabbitMq) {
    routing.topic.Refuse("name the topic to publish to");
  }
  if (settings.flat) return settings;
  settings.packet_bytes = 1024 * reader.Number(prefix + "canalBatchSize", 1, INT32_MAX);
  const bool has_rules =
      !routing.dynamic_topic.text.empty() || !routing.partition_hash.text.empty();
  settings.raw_entries = !has_rules && reader.Flag("canal.instance.memory.rawEntry");
  // Only here does Canal take filter.transaction.entry as true when the key is absent.
  settings.keeps_markers =
      settings.raw_entries || (!has_rules && reader.Has("canal.instance.filter.transaction.entry"));
  return settings;
}

}  // namespace millrace::config
