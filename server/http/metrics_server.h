#pragma once

#include <prometheus/metric_family.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace millrace::http {

// Serves /metrics, from construction to destruction.
class MetricsServer {
 public:
  using Collect = std::function<std::vector<prometheus::MetricFamily>()>;

  // An empty host is every interface. Throws kUnavailable, which names `port_setting`, if it cannot
  // listen.
  MetricsServer(std::string host, uint16_t port, std::string_view port_setting, Collect collect);
  ~MetricsServer();

 private:
  std::shared_ptr<prometheus::Collectable> series_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace millrace::http
