#pragma once

#include <cstdint>
#include <memory>

#include "server/config/settings.h"
#include "server/tcp/consumer_service.h"

namespace millrace::tcp {

// TcpServer serves Canal's client protocol, from construction to destruction. The serve command
// owns it. One thread serves all sockets, and workers make the calls that may block. A client's
// fault gets an error reply or closes its connection, and affects no other client.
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
