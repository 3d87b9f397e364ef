#pragma once

#include <memory>

#include "coordinator/cursor_store.h"
#include "coordinator/definition.h"
#include "coordinator/zookeeper.h"
#include "server/config/settings.h"

namespace millrace::cli {

// Throws kUnavailable unless it is connected within seconds.
std::unique_ptr<coordinator::ZooKeeper> ConnectTo(const coordinator::Ensemble& ensemble);

// The cursors of a conf folder's destinations, wherever they are kept. ZooKeeper is connected to
// when it is first needed.
class CursorAccess {
 public:
  explicit CursorAccess(const config::ServerSettings& settings) : cluster_(settings.cluster) {}

  // It must not outlive this object.
  std::unique_ptr<coordinator::CursorStore> Open(const config::DestinationSettings& settings);
  // Likewise; nothing on a single node.
  std::optional<coordinator::DefinitionStore> OpenDefinitions(const std::string& destination);
  bool in_cluster() const { return cluster_.has_value(); }

 private:
  coordinator::ZkClient& zk();

  const std::optional<config::ClusterSettings> cluster_;
  std::unique_ptr<coordinator::ZooKeeper> zk_;
};

}  // namespace millrace::cli
