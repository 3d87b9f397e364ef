#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>

#include "server/output/rabbitmq/rabbit_settings.h"

namespace millrace::output::rabbit {

// A TCP or TLS connection that reads while it writes, and whose writes have no deadline. In an
// alarm, RabbitMQ stops reading for as long as it lasts, and says so. The sockets of rabbitmq-c
// would then block in a write, deaf to that news and to a stop.
class Link {
 public:
  // Calls `on_wait` a few times a second until it is connected. `stop` ends the name lookup.
  Link(const Settings& settings, const std::stop_token& stop, const std::function<void()>& on_wait);
  ~Link();

  void Queue(std::string_view bytes);
  size_t queued_bytes() const;
  // Writes what it can, and returns what has come, valid until the next call. It waits for the end
  // of a read or a write, but no longer than `wait`.
  std::string_view Exchange(std::chrono::milliseconds wait);
  // Makes the kernel, too, drop what it has not sent when this is destroyed.
  void Abandon();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::output::rabbit
