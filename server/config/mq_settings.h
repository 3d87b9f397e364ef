#pragma once

#include <filesystem>
#include <map>

#include "base/enum_names.h"
#include "net/reloadable.h"
#include "server/config/value.h"

namespace millrace::config {

// These plain structs hold a destination's settings for publishing to a broker.

enum class ServerMode { kTcp, kKafka, kRabbitMq, kPulsar };
// The values of canal.serverMode. In lower case, a broker's name is also the prefix of its keys.
inline std::vector<std::string> NamesOf(ServerMode /*unused*/) {
  return {"tcp", "kafka", "rabbitMQ", "pulsarMQ"};
}

struct RoutingSettings {
  Value topic;
  Value dynamic_topic;
  Value partition_hash;
  Value partition_counts;
  uint32_t partition = 0;
  uint32_t partitions = 1;
  bool hashes_database = true;
  // The three lists with the single backslashes that a properties file drops; empty if it had none.
  std::string dynamic_topic_as_typed;
  std::string partition_hash_as_typed;
  std::string partition_counts_as_typed;
};

// BrokerKeys holds the keys of one kind of broker, unchecked. The broker's adapter checks them.
struct BrokerKeys {
  std::map<std::string, Value> values;                // Those that are not empty.
  std::filesystem::path folder;                       // The conf folder.
  net::Reloadable<std::string> trusted_certificates;  // PEM; empty means the system's.

  Value operator[](const std::string& key) const {
    const auto found = values.find(key);
    return found != values.end() ? found->second : Value{key, "", "default"};
  }
};

struct MqSettings {
  ServerMode mode = ServerMode::kKafka;
  RoutingSettings routing;
  BrokerKeys keys;
  bool flat = true;
  bool fenced = true;
  // These apply only to the protobuf form, when `flat` is off.
  size_t packet_bytes = size_t{50} * 1024;
  bool raw_entries = true;
  bool keeps_markers = true;
};

}  // namespace millrace::config
