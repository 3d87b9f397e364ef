#pragma once

#include <memory>

#include "coordinator/cursor_store.h"
#include "coordinator/definition.h"
#include "coordinator/zookeeper.h"
#include "server/config/settings.h"

namespace millrace::admin {

// Throws kUnavailable unless it is connected within seconds.
std::unique_ptr<coordinator::ZooKeeper> ConnectTo(const coordinator::Ensemble& ensemble);

// CursorAccess opens the stores of a conf folder's destinations: meta.dat on a single node, and
// ZooKeeper in a cluster. It must outlive the stores that it opens, and is for one thread. It
// connects at the first need, and then throws as ConnectTo does.
class CursorAccess {
 public:
  explicit CursorAccess(const config::ServerSettings& settings) : cluster_(settings.cluster) {}

  std::unique_ptr<coordinator::CursorStore> Open(const config::DestinationSettings& settings);
  // Returns nothing on a single node.
  std::optional<coordinator::DefinitionStore> OpenDefinitions(const std::string& destination);

 private:
  coordinator::ZkClient& zk();

  const std::optional<config::ClusterSettings> cluster_;
  std::unique_ptr<coordinator::ZooKeeper> zk_;
};

}  // namespace millrace::admin
