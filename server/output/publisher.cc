#include "server/output/publisher.h"

#include <spdlog/spdlog.h>

#include "base/threads.h"
#include "proto/fields.h"
#include "server/format/flat_record_encoder.h"

namespace millrace::output {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kLook = 100ms;
constexpr std::chrono::milliseconds kConfirmationWait = 20ms;
// A first transaction or a new topic takes a healthy broker a few seconds.
constexpr std::chrono::seconds kPatience{5};

// NotServing means that the destination itself has failed, and has reported that.
struct NotServing : std::exception {};

void TellHost(const std::invocable auto& call) try { call(); } catch (const Error& error) {
  // kInvalid only means that the consumer has restarted, and no longer knows the batch.
  if (error.kind() != ErrorKind::kInvalid) throw NotServing();
}

}  // namespace

Publisher::Publisher(const config::OutputSettings& settings, Context context,
                     std::shared_ptr<const Broker> broker)
    : mq_(settings.mq.value()),
      context_(std::move(context)),
      label_(LabelOf(context_, settings)),
      broker_(std::move(broker)),
      router_(std::make_shared<Router>(mq_.routing, broker_->has_partitions)),
      headers_{{"millrace.term", std::to_string(context_.term)}, {"millrace.snapshot", "true"}},
      limits_(broker_->limits) {}

stream::SinkMaker Publisher::SinkMaker() const {
  const MutexLock lock(mutex_);
  return [setup = format::RecordEncoder::Setup{std::bind_front(&Router::Of, router_), limits_,
                                               context_.show_gtids, context_.set_aside},
          flat = mq_.flat, markers = mq_.keeps_markers](
             format::EntryOutput& output) -> std::unique_ptr<binlog::ChangeSink> {
    if (flat) return std::make_unique<format::FlatRecordEncoder>(setup, output);
    return std::make_unique<format::EntryRecordEncoder>(setup, output, markers);
  };
}

std::string Publisher::trouble() const {
  const MutexLock lock(mutex_);
  return trouble_;
}

void Publisher::Run(Host& host, const std::stop_token& stop) {
  host_ = &host;
  stop_ = stop;
  while (!stop.stop_requested()) {
    std::string fence_name;
    try {
      Rewind();
      if (mq_.fenced) fence_name = host_->FenceName();
      Publish({fence_name, context_.term, batch_bytes_, stop, [this](std::string_view problem) {
                 known_problem_ = problem;
                 OnWait();
               }});
    } catch (const format::TooLarge& refusal) {
      Shrink(refusal);
    } catch (const Fenced& fenced) {
      if (fence_name.empty()) {  // Then the other producer is no successor.
        WaitAfter(fenced);
        continue;
      }
      // Taking the fence back could shut out a successor, so a new election must decide.
      SetTrouble(fmt::format("{}; this node gives up its term", fenced.what()));
      return host_->Resign();
    } catch (const NotServing&) {
      retry_.Wait(stop);
    } catch (const std::exception& failure) {
      WaitAfter(failure);
    }
  }
}

void Publisher::Rewind() try {
  host_->Subscribe(false);
  if (needs_restart_ || released_end_) {
    const uint64_t repeated = host_->Restart();
    if (released_end_) doubted_entries_ += repeated;
  }
  needs_restart_ = false;
  released_end_.reset();
  host_->Rollback();
} catch (const std::exception&) {
  throw NotServing();
}

void Publisher::WaitAfter(const std::exception& failure) {
  if (stop_.stop_requested()) return;
  size_t unconfirmed = 0;
  for (const OpenBatch& open : open_) unconfirmed += open.entries;
  doubted_entries_ = std::max(doubted_entries_, unconfirmed);
  SetTrouble(failure.what());
  retry_.Wait(stop_);
}

void Publisher::Publish(const ProducerContext& context) {
  open_.clear();
  sent_ = confirmed_ = 0;
  progress_at_ = Clock::now();
  const std::unique_ptr<Producer> producer = broker_->connect(context);
  has_connected_ = true;
  known_problem_.clear();
  const Clock::time_point connected_at = Clock::now();
  for (bool is_first = true;; is_first = false) {
    const bool may_send = MaySendMore();
    std::optional<Batch> batch = may_send ? NextBatch() : std::nullopt;
    if (is_all_confirmed()) progress_at_ = Clock::now();
    OnWait();
    const bool has_batch = batch.has_value();
    if (has_batch) Send(*producer, *std::move(batch));
    // Even with nothing open, a connection has its heartbeats to answer.
    Acknowledge(producer->Confirmed(has_batch || is_all_confirmed() ? 0ms : kConfirmationWait));
    Release(producer->received());
    // Only a get that found nothing brings a wakeup.
    if (has_batch || !may_send || !is_all_confirmed()) continue;
    // The entries to repeat may not have been read again yet, or an operator may have skipped them.
    if (!is_first && (doubted_entries_ == 0 || Clock::now() - connected_at >= kPatience))
      SetTrouble("");
    wakeup_->WaitFor(context.stop, kLook);
  }
}

bool Publisher::MaySendMore() const {
  // While one topic is denied, each attempt repeats what it sends to the others.
  if (doubted_entries_ > 0) return open_.empty();
  constexpr size_t kMostOpenBatches = 256;
  return open_.size() < kMostOpenBatches;
}

std::optional<Batch> Publisher::NextBatch() try {
  const auto units = static_cast<int32_t>(std::max<size_t>(1, context_.buffer.entries / 16));
  // The buffer keeps each get that found nothing for as long as its Wake lives.
  wake_ =
      std::make_shared<stream::EntryBuffer::Wake>([wakeup = wakeup_](bool) { wakeup->Notify(); });
  std::optional<Batch> batch = host_->Get({.fetch_size = units, .eager = true}, wake_);
  return batch && batch->id != Batch::kEmpty ? std::move(batch) : std::nullopt;
} catch (const Error& error) {
  // What was read before a stream stopped is still to be confirmed.
  if (error.kind() == ErrorKind::kRefused) return std::nullopt;
  throw NotServing();
}

void Publisher::Send(Producer& producer, Batch batch) {
  const config::MqSettings& mq = mq_;
  OpenBatch& open = open_.emplace_back(OpenBatch{std::move(batch)});
  if (!mq.flat) open.packets.emplace(mq.raw_entries ? std::optional(open.batch.id) : std::nullopt);
  const format::SizeLimits limits = Limits();
  const auto send = [&](const format::BufferedRecord& record) {
    producer.Send({record.topic, record.partition, record.body,
                   std::span(headers_).first(record.is_loaded ? 2 : 1), record.partitions});
    ++sent_;
  };
  for (const std::string_view piece : open.batch.pieces) {
    for (Fields entries(piece); entries.Next();) {
      ++open.entries;
      // The next one is seldom in this core's cache, and can arrive while this one is sent.
      __builtin_prefetch(entries.bytes().data() + entries.bytes().size());
      const format::BufferedRecord record = format::BufferedRecord::Parse(entries.bytes());
      if (mq.flat) {
        send(record);
      } else {
        open.packets->Add(record, std::min(mq.packet_bytes, limits.Of(record.topic).split_at));
      }
    }
  }
  if (!mq.flat) std::ranges::for_each(open.packets->Finish(), send);
  open.end = sent_;
}

format::SizeLimits Publisher::Limits() const {
  const MutexLock lock(mutex_);
  return limits_;
}

void Publisher::Acknowledge(uint64_t confirmed) {
  if (std::exchange(confirmed_, confirmed) != confirmed) {
    progress_at_ = Clock::now();
    known_problem_.clear();
  }
  if (released_end_ && *released_end_ <= confirmed) {
    TellHost([this] { host_->AckReleased(); });
    released_end_.reset();
  }
  for (; !open_.empty() && open_.front().end <= confirmed; open_.pop_front()) {
    TellHost([this] { host_->Ack(open_.front().batch.id, {}); });
    doubted_entries_ -= std::min(doubted_entries_, open_.front().entries);
    if (doubted_entries_ == 0) SetTrouble("");
  }
}

// Frees buffer space, so that the reader can go on while the broker's transaction is open. Batches
// that are being repeated are kept.
void Publisher::Release(uint64_t received) {
  for (; doubted_entries_ == 0 && !open_.empty() && open_.front().end <= received;
       open_.pop_front()) {
    bool is_released = false;
    TellHost([&] { is_released = host_->Release(open_.front().batch.id); });
    if (!is_released) return;
    released_end_ = open_.front().end;
  }
}

void Publisher::OnWait() {
  if (stop_.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
  try {
    host_->RequireLease();
  } catch (const Error&) {
    throw NotServing();
  }
  if (Clock::now() - progress_at_ < kPatience) return;
  if (!known_problem_.empty() || trouble().empty())
    SetTrouble(known_problem_.empty() ? "it confirms nothing" : known_problem_);
}

void Publisher::Shrink(const format::TooLarge& refusal) {
  spdlog::warn("{}  {} for the topic {}; smaller ones are tried", label_, refusal.what(),
               refusal.topic);
  const bool was_alone = refusal.was_alone || batch_bytes_ == 1;
  batch_bytes_ =
      std::max<size_t>(1, (was_alone ? std::min(batch_bytes_, refusal.bytes) : batch_bytes_) / 2);
  if (!was_alone) return;
  needs_restart_ = true;
  const MutexLock lock(mutex_);
  limits_.Learn(refusal);
}

void Publisher::SetTrouble(std::string_view problem) {
  const std::string text =
      problem.empty() ? "" : fmt::format("the broker takes nothing: {}", problem);
  {
    const MutexLock lock(mutex_);
    if (std::exchange(trouble_, text) == text) return;
  }
  if (!text.empty())
    return retry_.Report(ErrorKind::kUnavailable, fmt::format("{}  {}", label_, text));
  retry_.Succeed();
  spdlog::info("{}  publishing has resumed", label_);
}

bool Probe(const Broker& broker, const std::stop_token& stop, std::string_view topic) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  const auto on_wait = [&](std::string_view problem) {
    if (stop.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
    if (std::chrono::steady_clock::now() > deadline)
      Fail(ErrorKind::kUnavailable, "{}", problem.empty() ? "it does not answer" : problem);
  };
  const ProducerContext context{.stop = stop, .on_wait = on_wait};
  const std::unique_ptr<Producer> producer = broker.connect(context);
  return topic.empty() || !producer->LacksTopic(topic);
}

}  // namespace millrace::output
