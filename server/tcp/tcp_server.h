#pragma once

#include <cstdint>
#include <memory>

#include "server/config/settings.h"
#include "server/tcp/consumer_service.h"

namespace millrace::tcp {

// Serves Canal's client protocol on threads of its own, from construction to destruction.
class TcpServer {
 public:
  // Throws kUnavailable if it cannot listen. `service` must outlive it. The destructor waits for
  // calls of Subscribe and Unsubscribe that are under way.
  TcpServer(const config::ServerSettings& settings, ConsumerService& service);
  ~TcpServer();

  uint16_t port() const;  // The one that the system chose, if the setting was 0.

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace::tcp
