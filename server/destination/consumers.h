#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/mutex.h"
#include "coordinator/destination_record.h"
#include "server/stream/stream.h"

namespace millrace::destination {

// The feeds and streams of a destination's consumers. Any thread may call; only Join blocks.
class Consumers {
 public:
  struct Recipe {
    stream::ReaderSettings reading;
    const history::SchemaHistory* schemas;
    stream::EntryBuffer::NextBatchId next_batch_id;
    stream::SinkMaker make_sink;
  };

  // `settings` must outlive it.
  explicit Consumers(const config::DestinationSettings& settings) : settings_(settings) {}

  // Starts a consumer's stream. One that has a stream drops its buffer and open batches, and reads
  // again from its present cursor in place of the record's. If its thread cannot be started, it is
  // interrupted until StartMissing succeeds.
  void Start(const Recipe& recipe, int16_t id, const coordinator::ConsumerRecord& record,
             bool active);
  bool HasMissing() const;
  void StartMissing();  // Throws kUnavailable if a stream is still missing.
  void End(int16_t id);
  void SetSubscribed(int16_t id, bool subscribed);

  std::shared_ptr<stream::Feed> Find(int16_t id) const;  // Null if it has no stream.
  std::shared_ptr<stream::Feed> FindSubscribed(int16_t id) const;
  std::map<int16_t, std::shared_ptr<stream::Feed>> Feeds() const;
  std::map<int16_t, coordinator::ConsumerStatus> Statuses() const;

  uint64_t Revision() const;  // Rises whenever a cursor may change.

  void RetryNow();
  // Ends all streams, and any that is started later. The cursors stay, and move no more.
  void Close();
  void Join();

 private:
  struct Consumer {
    bool subscribed = true;
    std::shared_ptr<stream::Feed> feed;
    std::unique_ptr<stream::Stream> stream;
    std::optional<Recipe> pending;  // While its stream is missing.
    std::string failure;            // Why it is.
  };

  void StartPending(int16_t id, Consumer& consumer) REQUIRES(mutex_);
  void Retire(Consumer& consumer) REQUIRES(mutex_);

  const config::DestinationSettings& settings_;
  mutable Mutex mutex_;
  std::map<int16_t, Consumer> consumers_ GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<stream::Stream>> retired_
      GUARDED_BY(mutex_);  // A hung query may hold one for long.
  uint64_t retired_moves_ GUARDED_BY(mutex_) = 0;
  bool closed_ GUARDED_BY(mutex_) = false;
};

}  // namespace millrace::destination
