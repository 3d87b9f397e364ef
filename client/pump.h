#pragma once

#include "client/dispatcher.h"
#include "client/link.h"

namespace millrace::client {

// Pump moves batches from one connection to the dispatcher, and acks back. Consumer::Run makes one
// for each connection, so a batch id never reaches another server. It runs on that thread, passes
// on the errors of its parts, and throws kRefused if a transaction stalls in Canal's buffer.
class Pump {
 public:
  // The references must outlive it.
  Pump(const Options& options, Link& connection, Dispatcher& dispatcher)
      : options_(options),
        connection_(connection),
        dispatcher_(dispatcher),
        assembler_(options, connection.is_extended()) {}

  // Runs until `stop`, or until a handler fails. Throws kCancelled at `cut`, the connection's stop
  // token. Calls `on_answer` for each answer to a get.
  void Run(const std::stop_token& stop, const std::stop_token& cut,
           const std::function<void()>& on_answer);
  // Waits for the handlers under way, and acknowledges what is then done.
  void Finish();
  // Whether it has received entries that it could not acknowledge yet, or part of a transaction.
  bool has_unfinished() const { return assembler_.has_unacked() || assembler_.in_transaction(); }

 private:
  uint64_t SendAcks();
  void SendGets();
  bool Receive();

  const Options& options_;
  Link& connection_;
  Dispatcher& dispatcher_;
  Assembler assembler_;
  std::vector<Unit> held_back_;
  size_t gets_in_flight_ = 0;
  bool answered_ = false;
  bool has_backlog_ = false;
  std::chrono::steady_clock::time_point last_busy_ = std::chrono::steady_clock::now();
};

}  // namespace millrace::client
