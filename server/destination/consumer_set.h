#pragma once

#include <map>

#include "coordinator/destination_record.h"
#include "server/stream/consumer.h"

namespace millrace::destination {

// ConsumerSet holds a destination's running consumers, by client id. The Destination owns it. Any
// thread may call the const methods, which never block; the others are for its control executor.
class ConsumerSet {
 public:
  using Map = std::map<int16_t, std::shared_ptr<stream::Consumer>>;
  using MakeReader = std::function<std::unique_ptr<stream::Consumer::Reader>(
      int16_t id, const coordinator::ConsumerRecord& record, stream::Consumer& consumer)>;

  // `settings` and `clock` must outlive it.
  ConsumerSet(const config::DestinationSettings& settings, const Clock& clock,
              MakeReader make_reader, std::function<bool(int16_t id)> is_output)
      : settings_(settings),
        clock_(clock),
        make_reader_(std::move(make_reader)),
        is_output_(std::move(is_output)) {}

  // A batch id is the series and a count, so that an ack from an earlier run confirms nothing.
  void set_batch_series(uint32_t series) { last_batch_id_ = int64_t{series} << 32; }

  // Starts a consumer at its record's cursor. One that runs already loses its buffer and open
  // batches, and reads again from its present cursor. Unless it is `active`, it connects to the
  // source only at its first request.
  void Start(int16_t id, const coordinator::ConsumerRecord& record, bool active);
  // Starts the readers that Start could not. Throws kUnavailable if one still cannot start.
  void StartMissingReaders();
  void Remove(int16_t id);

  // Stops every consumer, also any that is started later. Their cursors stay, and move no more.
  void Close();
  void Join();  // Waits for the readers, once the control executor has ended.

  std::shared_ptr<stream::Consumer> Find(int16_t id) const;  // Null if it does not run.
  Map All() const;
  bool LacksReaders() const;
  uint64_t Revision() const;  // It rises whenever a cursor may have changed.

 private:
  void Replace(int16_t id, std::shared_ptr<stream::Consumer> next);

  const config::DestinationSettings& settings_;
  const Clock& clock_;
  const MakeReader make_reader_;
  const std::function<bool(int16_t id)> is_output_;
  std::atomic<int64_t> last_batch_id_ = 0;
  bool closed_ = false;
  std::vector<std::shared_ptr<stream::Consumer>> replaced_;  // Until their readers have finished.

  mutable Mutex mutex_;
  Map consumers_ GUARDED_BY(mutex_);
  uint64_t past_revisions_ GUARDED_BY(mutex_) = 0;
};

}  // namespace millrace::destination
