#pragma once

#include <map>
#include <memory>

#include "base/clock.h"
#include "base/mutex.h"
#include "server/destination/consumer_set.h"
#include "server/destination/output_runner.h"

namespace millrace::destination {

// OutputSet keeps a destination's running outputs in step with its settings and its record. The
// Destination owns it. Any thread may call the const methods, which never block; the others are for
// its control executor, and do not wait either.
//
// An output's buffer holds records in that output's own format. So a consumer restarts whenever its
// output does, and a new output starts only once the old one with its client id has finished.
class OutputSet {
 public:
  using Outputs = std::map<std::string, config::OutputSettings>;

  // The references must outlive it. `context` is given to each output.
  OutputSet(const config::DestinationSettings& settings, output::Output::Context context,
            const Clock& clock, OutputRunner::Owner& owner, ConsumerSet& consumers,
            Delivery& delivery);

  const Outputs& wanted() const { return wanted_; }  // The named ones.
  void Want(Outputs outputs) { wanted_ = std::move(outputs); }
  // Stops and starts outputs. Returns false while one is still stopping, so that it must be called
  // again. Throws kUnavailable if a thread cannot start.
  bool Sync(const coordinator::DestinationRecord& record);
  void RetryNow();
  void Close();  // Stops all outputs, and starts no more.
  void Join();   // Waits for them, once the control executor has ended.

  std::shared_ptr<const OutputRunner> Find(int16_t client_id) const;  // Null if it is no output's.
  void Describe(std::map<int16_t, coordinator::ConsumerStatus>& consumers) const;

 private:
  using Runners = std::map<int16_t, std::shared_ptr<OutputRunner>>;

  Runners All() const;
  std::map<int16_t, OutputRunner::Plan> PlansFor(
      const coordinator::DestinationRecord& record) const;
  bool Retire(int16_t id, OutputRunner& runner);

  const std::optional<config::OutputSettings> of_mode_;
  const output::Output::Context context_;
  const Clock& clock_;
  OutputRunner::Owner& owner_;
  ConsumerSet& consumers_;
  Delivery& delivery_;
  Outputs wanted_;
  std::map<int16_t, Clock::TimePoint> retiring_since_;
  bool closed_ = false;

  mutable Mutex mutex_;
  Runners runners_ GUARDED_BY(mutex_);
};

}  // namespace millrace::destination
