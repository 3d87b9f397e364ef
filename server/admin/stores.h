#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "coordinator/cursor_store.h"
#include "coordinator/definition.h"
#include "coordinator/managed_store.h"
#include "coordinator/status.h"
#include "coordinator/zookeeper.h"
#include "server/config/configuration.h"

namespace millrace::admin {

// NotFound is the Error for a request that names a destination, an output or the like in vain.
struct NotFound : Error {
  explicit NotFound(const std::string& message) : Error(ErrorKind::kInvalid, message) {}
};

// Throws kUnavailable unless it is connected within seconds.
std::unique_ptr<coordinator::ZooKeeper> ConnectTo(const coordinator::Ensemble& ensemble);

// Stores opens what an installation keeps of its destinations: files on a single node, and
// ZooKeeper in a cluster. A command or a request makes one, and uses it from one thread. It must
// outlive the stores that it opens. It connects at the first need, and then throws as ConnectTo
// does.
class Stores {
 public:
  // What a running server lends to the requests that it takes. Each member may be empty.
  struct Server {
    coordinator::ZkClient* zk = nullptr;
    std::function<std::optional<coordinator::LeaderStatus>(const std::string& destination)> status;
    std::function<void(const std::string& destination)> on_change;
  };

  explicit Stores(config::Configuration configuration) : configuration_(std::move(configuration)) {}
  Stores(config::Configuration configuration, Server server)
      : configuration_(std::move(configuration)), server_(std::move(server)) {}

  const config::Configuration& configuration() const { return configuration_; }
  const Server& server() const { return server_; }
  bool clustered() const { return configuration_.server().settings.cluster.has_value(); }
  coordinator::ZkClient& zk();  // Throws kInvalid on a single node.
  coordinator::ManagedStore& managed();

  std::vector<std::string> Names();  // Those of this node's files, and then those of the admin API.
  bool IsInFiles(const std::string& name) const;
  bool Has(const std::string& name) { return IsInFiles(name) || FindManaged(name); }
  std::optional<coordinator::ManagedDefinition> FindManaged(const std::string& name);
  // As its owner defines it. Throws NotFound.
  config::Loaded<config::DestinationSettings> Load(const std::string& name);

  std::unique_ptr<coordinator::CursorStore> OpenCursors(
      const config::DestinationSettings& settings);
  // Returns nothing on a single node.
  std::optional<coordinator::DefinitionStore> OpenDefinitions(const std::string& destination);
  // Whether any node runs the destination, or stands by for it.
  bool IsRunning(const config::DestinationSettings& settings);
  void NoteChange(const std::string& name) const {
    if (server_.on_change) server_.on_change(name);
  }

 private:
  const config::Configuration configuration_;
  const Server server_;
  std::unique_ptr<coordinator::ZooKeeper> own_zk_;
  std::unique_ptr<coordinator::ManagedStore> managed_;
};

}  // namespace millrace::admin
