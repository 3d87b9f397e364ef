#pragma once

#include <atomic>

#include "coordinator/zk_client.h"
#include "net/login_throttle.h"
#include "server/http/http_server.h"
#include "server/monitor/observer.h"

namespace millrace::monitor {

// Serves metrics, probes, the status API and its page, from construction to destruction.
class Monitor {
 public:
  // `keeper` is null on a single node. It and `settings` must outlive it.
  Monitor(net::ListeningSocket socket, const config::ServerSettings& settings, std::string node,
          coordinator::ZkClient* zk, Observer::Describe describe);

  void SetStopping() { stopping_ = true; }

 private:
  http::Response Answer(const http::Request& request);
  bool Admits(const http::Request& request);

  const config::ServerSettings& settings_;
  const std::string node_;
  coordinator::ZkClient* const zk_;
  std::atomic<bool> stopping_ = false;
  net::LoginThrottle logins_;
  Observer observer_;
  http::HttpServer server_;
};

}  // namespace millrace::monitor
