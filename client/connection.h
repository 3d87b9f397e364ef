#pragma once

#include <chrono>

#include "client/assembler.h"
#include "client/link.h"
#include "net/address.h"
#include "net/socket.h"

namespace millrace::client {

// Reads host:port, or a host alone with Canal's usual port. Throws kInvalid.
net::Address ParseServer(std::string_view text);

// Connection speaks Canal's client protocol with one server. Consumer::Run owns it, and only that
// thread calls it. A refused login or filter throws kRefused, as does `exact` with Canal. Other
// refusals and a lost link throw kUnavailable, and a malformed answer throws kCorrupt.
class Connection : public Link {
 public:
  // Logs in, subscribes, and rolls back what an earlier connection left open. `options` must
  // outlive it; `cut` ends any call with kCancelled.
  Connection(const Options& options, const net::Address& server, const std::stop_token& cut);

  bool is_extended() const override { return is_extended_; }
  const Subscribed& subscribed() const override { return subscribed_; }
  void Get(std::chrono::milliseconds wait) override;
  void Ack(int64_t batch_id) override;
  void Flush() final;
  ReceivedBatch Receive() override;

 private:
  struct Reply {
    std::shared_ptr<const std::string> frame;
    std::string_view body;
    uint64_t type = 0;
  };

  void LogIn();
  void Subscribe();
  template <typename Message>
  Message Request() const;
  void Queue(int type, const std::string& body);
  Reply Read(int expected_type, size_t most_bytes);
  void ReadExactly(std::string& out, size_t size);

  const Options& options_;
  net::Socket socket_;
  std::string unsent_;
  bool is_extended_ = false;
  Subscribed subscribed_;
};

}  // namespace millrace::client
