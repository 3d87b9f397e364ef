#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "server/config/settings.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace millrace::http {

// Serves /metrics, from construction to destruction.
class MetricsServer {
 public:
  using DriftedTables = std::function<std::map<std::string, size_t>()>;  // By destination.

  // Throws kUnavailable if it cannot listen.
  MetricsServer(const config::ServerSettings& settings, DriftedTables drifted_tables);
  ~MetricsServer();

 private:
  std::shared_ptr<prometheus::Collectable> series_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace millrace::http
