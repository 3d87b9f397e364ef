#pragma once

#include "net/socket.h"
#include "server/output/pulsar/pulsar_wire.h"

namespace millrace::output::pulsar {

// Connection is one connection to a Pulsar broker or proxy. Only calls to Read keep it alive, by
// exchanging pings. A producer owns it, on one thread. Calls throw what net::Socket throws,
// kUnavailable for a refused login or a silent peer, and kCorrupt for a bad frame.
class Connection {
 public:
  // Logs in. `behind` is the host:port of the broker that a proxy is to pass it on to, if any.
  Connection(const Settings& settings, const ProducerContext& context, Address address,
             std::string_view behind);

  void Write(std::string_view frame);
  // Returns the next command other than a ping or pong, or nothing if none comes in about `wait`.
  std::optional<Command> Read(std::chrono::milliseconds wait);

  const Address& address() const { return address_; }
  size_t most_bytes() const { return most_bytes_; }  // Of an entry.

  static constexpr std::chrono::milliseconds kPollPeriod{100};
  static constexpr std::chrono::seconds kPatience{30};

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<Command> TakeCommand();
  void PingIfSilent();

  const Address address_;
  std::optional<net::Socket> socket_;
  std::string input_;
  size_t most_bytes_ = 0;
  Clock::time_point quiet_since_ = Clock::now();
  bool has_pinged_ = false;
};

}  // namespace millrace::output::pulsar
