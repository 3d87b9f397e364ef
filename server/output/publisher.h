#pragma once

#include <thread>

#include <atomic>
#include "base/mutex.h"
#include "server/format/entry_record_encoder.h"
#include "server/output/broker.h"
#include "server/output/output.h"
#include "server/output/router.h"
#include "server/stream/stream.h"

namespace millrace::output {

// Publisher is the Output that sends one consumer's records to a broker, and acknowledges what the
// broker has confirmed. After any failure it connects again, and repeats from the first unconfirmed
// batch, or from the cursor if that batch has left the buffer.
class Publisher : public Output {
 public:
  // `settings` has `mq`, and must outlive it. Throws kInvalid for bad rules.
  Publisher(const config::OutputSettings& settings, Context context,
            std::shared_ptr<const Broker> broker);

  void Run(Host& host, const std::stop_token& stop) override;
  stream::SinkMaker SinkMaker() const override;
  coordinator::Problem problem() const override { return {trouble(), Cause::kBroker}; }
  bool connected() const override { return has_connected_ && trouble().empty(); }

 private:
  using Clock = std::chrono::steady_clock;

  struct OpenBatch {
    Batch batch;
    std::optional<format::Packets> packets;
    uint64_t end = 0;  // The number of the first record after it.
    size_t entries = 0;
  };

  std::string trouble() const;  // Why the broker takes nothing; empty if it does.
  void Rewind();
  void WaitAfter(const std::exception& failure);
  void Publish(const ProducerContext& context);
  std::optional<Batch> NextBatch();
  bool MaySendMore() const;
  bool is_all_confirmed() const { return open_.empty() && !released_end_; }
  void Send(Producer& producer, Batch batch);
  format::SizeLimits Limits() const;
  void Acknowledge(uint64_t confirmed);
  void Release(uint64_t received);
  void OnWait();
  void Shrink(const format::TooLarge& refusal);
  void SetTrouble(std::string_view problem);

  const config::MqSettings& mq_;
  const Context context_;
  const std::string label_;
  const std::shared_ptr<const Broker> broker_;
  const std::shared_ptr<const Router> router_;

  const std::vector<Header> headers_;
  Host* host_ = nullptr;

  const std::shared_ptr<Wakeup> wakeup_ = std::make_shared<Wakeup>();
  std::shared_ptr<stream::EntryBuffer::Wake> wake_;
  std::deque<OpenBatch> open_;
  std::optional<uint64_t> released_end_;  // That of the last batch released and not confirmed.
  uint64_t sent_ = 0;
  uint64_t confirmed_ = 0;
  // How many entries are being sent again after a failure. Until they are confirmed, one batch is
  // sent at a time.
  size_t doubted_entries_ = 0;
  size_t batch_bytes_ = ProducerContext().batch_bytes;
  bool needs_restart_ = false;
  Clock::time_point progress_at_;
  std::string known_problem_;  // What the producer said when it last waited.
  Retry retry_;

  mutable Mutex mutex_;
  format::SizeLimits limits_ GUARDED_BY(mutex_);
  std::string trouble_ GUARDED_BY(mutex_);

  std::atomic<bool> has_connected_ = false;
  std::stop_token stop_;
};

// Logs in without a fence. Throws what is in the way. Returns false if it lacks `topic`.
bool Probe(const Broker& broker, const std::stop_token& stop, std::string_view topic = {});

}  // namespace millrace::output
