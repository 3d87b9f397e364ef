#pragma once

#include <atomic>
#include <ctime>
#include <memory>
#include <string>
#include <thread>

#include "base/retry.h"
#include "server/format/entry_encoder.h"
#include "server/stream/binlog_reader.h"
#include "server/stream/block_writer.h"
#include "server/stream/consumer.h"

namespace millrace::stream {

using SinkMaker = std::function<std::unique_ptr<binlog::ChangeSink>(format::EntryOutput&)>;

// StreamSetup holds what may differ between a destination's consumers, besides their subscriptions.
struct StreamSetup {
  std::string label;    // It starts the stream's log lines.
  SinkMaker make_sink;  // Without it, the buffer gets Canal's entries.
  bool loads_added_tables = false;
  uint64_t snapshot_rate = 0;
};

// Stream is the thread that fills one consumer's buffer from its cursor. Its Consumer owns it, and
// any thread may call. It holds a binlog connection only while the consumer is active. After a
// failure it tries again, and shows that failure until an attempt has passed the place of it.
class Stream : public Consumer::Reader, private BinlogReader::Observer {
 public:
  // `schemas` must outlive it. Throws kUnavailable if its thread cannot be started.
  Stream(const config::DestinationSettings& settings, ReaderSettings reading,
         const history::SchemaHistory& schemas, Consumer& consumer, const StreamSetup& setup);

  coordinator::ConsumerStatus Status() const override;
  void RetryNow() override { retry_.Hurry(); }
  void RequestStop() override { thread_.request_stop(); }
  bool finished() const override { return finished_; }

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
  Consumer& consumer_;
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
