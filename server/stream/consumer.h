#pragma once

#include "coordinator/status.h"
#include "server/snapshot/snapshot_requests.h"
#include "server/stream/activity.h"
#include "server/stream/entry_buffer.h"

namespace millrace::stream {

// Consumer owns one client id's buffer and the reader that fills it. A destination's ConsumerSet
// owns it, and a request may share it for a moment. Any thread may call, and only Join blocks. The
// owner calls Join before it lets go, so that no request ever waits for the reader.
class Consumer {
 public:
  // Reader fills the buffer from its construction on. Its destructor waits until it has stopped.
  // The real one is a Stream.
  class Reader {
   public:
    virtual ~Reader() = default;
    virtual coordinator::ConsumerStatus Status() const = 0;
    virtual void RetryNow() = 0;  // Cuts short the wait after a failure, whose cause may have gone.
    virtual void RequestStop() = 0;
    virtual bool finished() const = 0;  // Destroying it would not wait.
  };
  using MakeReader = std::function<std::unique_ptr<Reader>(Consumer&)>;

  Consumer(const config::DestinationSettings& settings, const Clock& clock, Cursor from,
           EntryBuffer::NextBatchId next_batch_id, bool active, StreamStats stats,
           MakeReader make_reader)
      : buffer(settings.buffer, std::move(from), std::move(next_batch_id), stats),
        activity(clock, settings.consumer_idle, active),
        make_reader_(std::move(make_reader)) {}

  // Starts the reader unless it runs. If that fails, as when threads have run out, this returns
  // why, and the consumer is interrupted until a later call succeeds.
  coordinator::Problem Start();
  bool lacks_reader() const;
  void RetryNow();

  // Stops the reader and empties the buffer. The cursor stays where it is.
  void Stop();
  bool finished() const;  // Join would not wait.
  void Join();

  std::optional<coordinator::ConsumerStatus> Status() const;  // Nothing once it is stopped.

  EntryBuffer buffer;
  Activity activity;
  snapshot::SnapshotRequests snapshot_requests;
  std::atomic<bool> subscribed = true;
  bool is_output = false;  // Then no client may use it. It is set before the consumer is shared.

 private:
  const MakeReader make_reader_;
  mutable Mutex mutex_;
  coordinator::Problem start_failure_ GUARDED_BY(mutex_);
  bool stopped_ GUARDED_BY(mutex_) = false;
  std::unique_ptr<Reader> reader_ GUARDED_BY(mutex_);
};

}  // namespace millrace::stream
