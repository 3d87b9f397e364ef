#pragma once

#include <memory>

#include "base/error.h"
#include "client/options.h"

namespace millrace::client {

struct Stats {
  std::string server;   // Empty while it is not connected.
  std::string problem;  // Why it is not, or why a handler is being retried.
  uint64_t connections = 0;
  uint64_t units_done = 0;
  uint64_t retries = 0;
  size_t queued_units = 0;  // Fetched, and not yet done together with all before them.
  size_t queued_bytes = 0;
  double lag_seconds = 0;  // The age of the oldest of those, by the source's clock.
  uint64_t handler_calls = 0;
  double handler_seconds = 0;
  double longest_call_seconds = 0;
  double skew = 1;  // The busiest worker's time in the handler, over the mean.
};

// Consumes one destination of Millrace or Canal, at least once and in the chosen order. A batch is
// acknowledged only when all of it and all before it is done.
class Consumer {
 public:
  // Throws kInvalid for options that cannot work.
  Consumer(Options options, Handler handler);
  ~Consumer();

  // Consumes until `stop`, reconnecting as often as need be. Throws what a handler threw at its
  // last attempt, or kRefused if waiting would not help. It may be called once.
  void Run(const std::stop_token& stop = {});
  Stats stats() const;  // Any thread may call.

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::client
