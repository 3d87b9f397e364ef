#pragma once

#include <memory>

#include "base/error.h"
#include "client/options.h"

namespace millrace::client {

// Stats shows how a Consumer is doing.
struct Stats {
  std::string server;   // Empty while it is not connected.
  std::string problem;  // Why it is not connected, or why a handler is being retried.
  uint64_t connections = 0;
  uint64_t units_done = 0;
  uint64_t retries = 0;
  size_t queued_units = 0;  // Those fetched, from the first that is not done.
  size_t queued_bytes = 0;
  double lag_seconds = 0;  // The age of the oldest queued unit, by the source's clock.
  uint64_t handler_calls = 0;
  double handler_seconds = 0;
  double longest_call_seconds = 0;
  double skew = 1;  // The busiest worker's time in the handler, divided by the mean.
};

// Consumer delivers one destination of Millrace or Canal to a handler, at least once and in the
// chosen order. It acknowledges a batch only when that and all earlier batches are done. The
// application owns it, and calls Run on one thread. The handler runs on the consumer's workers.
class Consumer {
 public:
  // Throws kInvalid for options that cannot work.
  Consumer(Options options, Handler handler);
  ~Consumer();

  // Consumes until `stop`, reconnecting as often as need be. Throws what a handler threw at its
  // last attempt, or kRefused if waiting would not help. It may be called once.
  void Run(const std::stop_token& stop = {});
  Stats stats() const;  // Any thread may call this.

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::client
