#pragma once

#include <chrono>
#include <cstdint>

#include "client/assembler.h"
#include "proto/requests.h"

namespace millrace::client {

// Link is a subscription to one server, on which nothing is left open from an earlier one. It is a
// Connection, unless the consumer runs inside the server. Consumer::Run owns it, and only that
// thread calls it. After kUnavailable, the consumer makes a new one.
class Link {
 public:
  virtual ~Link() = default;

  virtual bool is_extended() const = 0;              // The server knows Millrace's fields.
  virtual const Subscribed& subscribed() const = 0;  // Set with Options::copy.

  // These two may be held back until the next Flush.
  virtual void Get(std::chrono::milliseconds wait) = 0;
  virtual void Ack(int64_t batch_id) = 0;
  virtual void Flush() = 0;
  virtual ReceivedBatch Receive() = 0;  // The answer to the oldest get.
};

}  // namespace millrace::client
