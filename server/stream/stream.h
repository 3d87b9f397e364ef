#pragma once

#include <atomic>
#include <ctime>
#include <memory>
#include <string>
#include <thread>

#include "base/mutex.h"
#include "base/retry.h"
#include "coordinator/status.h"
#include "server/format/entry_encoder.h"
#include "server/stream/activity.h"
#include "server/stream/binlog_reader.h"
#include "server/stream/block_writer.h"

namespace millrace::stream {

// What a consumer's requests reach. It may outlive the stream that fills it.
struct Feed {
  Feed(const config::DestinationSettings& settings, Cursor from, EntryBuffer::NextBatchId next_id,
       bool active, StreamStats stats)
      : buffer(settings.buffer, std::move(from), std::move(next_id), stats),
        activity(settings.consumer_idle, active) {}

  EntryBuffer buffer;
  Activity activity;
  snapshot::SnapshotRequests snapshot_requests;
};

using SinkMaker = std::function<std::unique_ptr<binlog::ChangeSink>(format::EntryOutput&)>;

// The thread that fills one consumer's buffer from its cursor. It holds a binlog connection only
// while the consumer is there. It tries again after any failure, and shows that failure until an
// attempt has passed the place where it happened.
class Stream : private BinlogReader::Observer {
 public:
  // `archive` must outlive it. `label` starts its log lines. Without `make_sink`, the buffer gets
  // entries. Throws kUnavailable if its thread cannot be started.
  Stream(const config::DestinationSettings& settings, ReaderSettings reading,
         const history::SchemaHistory& schemas, std::shared_ptr<Feed> feed, std::string label,
         const SinkMaker& make_sink);
  // Waits for the thread.
  ~Stream() override;

  Feed& feed() const { return *feed_; }
  // Cuts short the wait after a failure, whose cause may have gone.
  void RetryNow() { retry_.Hurry(); }
  void RequestStop() { thread_.request_stop(); }
  bool finished() const { return finished_; }  // Destroying it would not wait.
  coordinator::ConsumerStatus Status() const;  // Any thread may call.

 private:
  struct Refusal {
    coordinator::Problem problem;
    std::string message;  // With the consumer and its position.
  };

  void Run();
  void Report(const std::exception& failure);
  void ShowFailure();
  void Publish(Block block);
  bool WaitForRoom();
  bool ConsumerIsThere() const;

  void OnConnected(const Position& from) override;
  void OnProgress() override;
  bool OnPause() override;

  const ReaderSettings settings_;
  const std::shared_ptr<Feed> feed_;
  const std::string label_;
  BlockWriter writer_;
  const std::unique_ptr<binlog::ChangeSink> encoder_;
  BinlogReader reader_;
  Retry retry_;
  uint64_t counted_bytes_ = 0;
  bool connected_ = false;
  bool failing_ = false;
  bool failed_to_connect_ = false;
  bool failed_while_reading_ = false;  // Since the last progress.
  std::optional<Refusal> refused_connection_;
  std::optional<Refusal> refused_event_;
  std::optional<coordinator::Problem> outage_;
  std::atomic<std::time_t> read_at_ = 0;  // When the last block was published.
  mutable Mutex failure_mutex_;
  std::optional<coordinator::ConsumerStatus> failure_ GUARDED_BY(failure_mutex_);
  std::atomic<bool> finished_ = false;
  std::stop_token stop_;
  std::jthread thread_;
};

}  // namespace millrace::stream
