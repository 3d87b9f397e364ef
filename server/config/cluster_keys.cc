#include "server/config/key_readers.h"

namespace millrace::config {
namespace {

bool IsWildcard(const std::string& host) { return host == "0.0.0.0" || host == "::"; }

std::string ReadRegisteredHost(ValueReader& reader, const ServerSettings& server) {
  const Value own = reader.Read("canal.register.ip");
  if (own.text.empty() && (IsWildcard(server.bind_address) || server.loopback_by_default))
    return "";
  const Value chosen = own.text.empty() ? reader.Peek("canal.ip") : own;
  if (IsWildcard(chosen.text) || chosen.text.find_first_of(":/ ") != std::string::npos) {
    chosen.Refuse(
        "Canal's clients cannot connect to that; set canal.register.ip to this node's IPv4 address "
        "or host name, without a port");
  }
  return chosen.text;
}

void ReadZooKeeperLogin(ValueReader& reader, coordinator::Ensemble& ensemble) {
  const Value user = reader.Read("millrace.zookeeper.user");
  ensemble.user = user.text;
  ensemble.password = reader.Read("millrace.zookeeper.password").text;
  ensemble.is_private = reader.Flag("millrace.zookeeper.private");
  if (ensemble.user.empty() != ensemble.password.empty() ||
      (ensemble.is_private && ensemble.user.empty())) {
    user.Refuse("millrace.zookeeper.user and millrace.zookeeper.password are both needed");
  }
  if (ensemble.user.find(':') != std::string::npos) user.Refuse("it may not hold a colon");
}

}  // namespace

std::optional<ClusterSettings> ReadClusterSettings(ValueReader& reader,
                                                   const ServerSettings& server) {
  const Value servers = reader.Read("canal.zkServers");
  if (servers.text.empty()) return std::nullopt;
  if (server.loopback_by_default && server.mode == ServerMode::kTcp) {
    servers.Refuse(
        "a cluster node has to be reached from other hosts, and would serve anyone; set canal.ip "
        "to the address to listen on, or canal.passwd to listen on all");
  }
  ClusterSettings cluster{servers.As(coordinator::Ensemble::Parse),
                          ReadRegisteredHost(reader, server)};
  cluster.ensemble.session_timeout = std::chrono::milliseconds(
      reader.Number("millrace.zookeeper.session.timeout", 1000, 3'600'000));
  ReadZooKeeperLogin(reader, cluster.ensemble);
  cluster.balance_period =
      std::chrono::milliseconds(reader.Number("millrace.balance.period", 0, INT32_MAX));
  cluster.node_name = reader.Read("millrace.node.name").text;
  return cluster;
}

}  // namespace millrace::config
