#include "server/brokers/kafka_settings.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <memory>

namespace millrace::brokers::kafka {
namespace {

// Retries are endless, the buffer bounds what is queued, and idempotence keeps the order.
constexpr auto kWithoutEffect = std::to_array<std::string_view>(
    {"retries", "max.in.flight.requests.per.connection", "buffer.memory", "delivery.timeout.ms",
     "max.block.ms", "key.serializer", "value.serializer", "kerberos.enable", "kerberos.krb5.file",
     "kerberos.jaas.file"});

void Set(Settings& settings, const std::string& name, const config::Value& value) {
  const std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> trial(
      rd_kafka_conf_new(), rd_kafka_conf_destroy);
  std::array<char, 512> problem{};
  value.As([&](const std::string& text) {
    if (rd_kafka_conf_set(trial.get(), name.c_str(), text.c_str(), problem.data(), problem.size()))
      Fail(ErrorKind::kInvalid, "librdkafka refuses it: {}", problem.data());
  });
  settings.properties[name] = value.text;
}

}  // namespace

Settings ReadSettings(const config::BrokerKeys& keys) {
  constexpr std::string_view kPrefix = "kafka.";
  Settings settings{{{"client.id", "millrace"}, {"linger.ms", "1"}, {"acks", "all"}}};
  for (const auto& [key, value] : keys.values) {
    if (!key.starts_with(kPrefix)) continue;
    const std::string name = key.substr(kPrefix.size());
    if (name == "max.request.size") {
      settings.request_bytes = ToNumber(value, 1024, 1'000'000'000);
    } else if (name == "batch.size") {
      // Canal ships Java's default, which would hold this producer back.
      if (value.text != "16384") settings.batch_bytes = ToNumber(value, 0, INT32_MAX);
    } else if (name == "transactional.id") {
      settings.id_prefix = value.text;
    } else if (name == "enable.idempotence") {
      settings.is_idempotent &= ToFlag(value, true);
    } else if (std::ranges::count(kWithoutEffect, name) == 0) {
      if (name == "acks" && value.text == "0") value.Refuse("nothing would be confirmed; use all");
      if (name == "acks") settings.is_idempotent &= value.text == "all" || value.text == "-1";
      Set(settings, name, value);
    }
  }
  if (!settings.properties.contains("bootstrap.servers"))
    keys["kafka.bootstrap.servers"].Refuse("name a broker, as host:port");
  return settings;
}

}  // namespace millrace::brokers::kafka
