#pragma once

#include "net/socket.h"
#include "server/output/pulsar/pulsar_wire.h"

namespace millrace::output::pulsar {

// A connection to a broker or a proxy, which it keeps alive as long as it is read.
class Connection {
 public:
  // Logs in. `behind` is the host:port of the broker that a proxy is to pass it on to, if any.
  Connection(const Settings& settings, const ProducerContext& context, Address address,
             std::string_view behind);

  void Write(std::string_view frame);
  // Nothing if no whole command, other than a heartbeat, has come in about that time.
  std::optional<Command> Read(std::chrono::milliseconds wait);

  const Address& address() const { return address_; }
  size_t most_bytes() const { return most_bytes_; }  // Of an entry.

  static constexpr std::chrono::milliseconds kLook{100};
  static constexpr std::chrono::seconds kPatience{30};

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<Command> TakeCommand();
  void MindSilence();

  const Address address_;
  std::optional<net::Socket> socket_;
  std::string input_;
  size_t most_bytes_ = 0;
  Clock::time_point quiet_since_ = Clock::now();
  bool has_pinged_ = false;
};

}  // namespace millrace::output::pulsar
