#pragma once

#include <atomic>

#include "coordinator/zk_client.h"
#include "net/login_throttle.h"
#include "server/api/api.h"
#include "server/http/http_server.h"
#include "server/monitor/collector.h"

namespace millrace::monitor {

// Monitor serves the metrics, the probes, the status, the console and the admin API, from
// construction to destruction. The serve command owns it. Requests run on the HTTP server's
// threads, and any thread may call SetStopping. The constructor throws kUnavailable if a thread
// cannot start.
class Monitor {
 public:
  // What `server` lends must outlive it. Its `zk` is null on a single node.
  Monitor(net::ListeningSocket socket, const config::Configuration& configuration, std::string node,
          const admin::Stores::Server& server, Collector::Describe describe);

  void SetStopping() {
    stopping_ = true;
    api_.RequestStop();
  }

 private:
  http::Response Answer(const http::Request& request);
  bool Admits(const http::Request& request);

  const config::ServerSettings settings_;
  const std::string node_;
  coordinator::ZkClient* const zk_;
  std::atomic<bool> stopping_ = false;
  net::LoginThrottle logins_;
  Collector collector_;
  api::Api api_;
  http::HttpServer server_;
};

}  // namespace millrace::monitor
