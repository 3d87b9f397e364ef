#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>

#include "server/output/rabbitmq/rabbit_settings.h"

namespace millrace::output::rabbit {

// Link is a TCP or TLS connection that reads while it writes, and whose writes have no deadline.
// During a resource alarm, RabbitMQ says so and stops reading; rabbitmq-c's own sockets would then
// block in a write, and miss both that notice and a stop. A Channel owns it, on one thread. It
// throws kUnavailable if the connection fails, and kRefused for a certificate that is not accepted.
class Link {
 public:
  // Calls `on_wait` a few times a second until it is connected. `stop` ends the name lookup.
  Link(const Settings& settings, const std::stop_token& stop, const std::function<void()>& on_wait);
  ~Link();

  void Queue(std::string_view bytes);
  size_t queued_bytes() const;
  // Writes what it can, and returns the bytes received, which are valid until the next call. It
  // waits until a read or a write completes, but no longer than `wait`.
  std::string_view Exchange(std::chrono::milliseconds wait);
  // Makes the kernel discard its unsent bytes too when the link is destroyed.
  void Abandon();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::output::rabbit
