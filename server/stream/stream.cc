#include "server/stream/stream.h"

#include <spdlog/spdlog.h>

#include "base/threads.h"

namespace millrace::stream {
namespace {

using coordinator::ConsumerState;

constexpr std::chrono::milliseconds kIdleCheckPeriod{1000};

}  // namespace

Stream::Stream(const config::DestinationSettings& settings, ReaderSettings reading,
               const history::SchemaHistory& schemas, Consumer& consumer, const StreamSetup& setup)
    : settings_(std::move(reading)),
      consumer_(consumer),
      label_(setup.label),
      writer_(settings.buffer, [this](Block block) { Publish(std::move(block)); }),
      encoder_(setup.make_sink ? setup.make_sink(writer_)
                               : std::make_unique<format::EntryEncoder>(
                                     writer_, settings.show_gtids, settings_.options.exact)),
      reader_(settings_, consumer_.buffer.cursor(), schemas, *encoder_, *this,
              snapshot::Snapshotter::Setup{settings_.source, settings_.options,
                                           consumer_.snapshot_requests,
                                           [this] { return consumer_.buffer.IsRunningLow(); },
                                           label_, setup.loads_added_tables, setup.snapshot_rate}),
      thread_(StartThread([this](std::stop_token stop) {
        stop_ = std::move(stop);
        Run();
        finished_ = true;
      })) {}

void Stream::Run() {
  while (consumer_.activity.WaitUntilActive(stop_)) {
    connected_ = false;
    try {
      reader_.Follow(stop_);
      spdlog::info("{} is away, and has given up its binlog connection", label_);
    } catch (const std::exception& failure) {
      if (stop_.stop_requested()) return;
      writer_.Abandon();
      writer_.Flush();
      Report(failure);
      if (reader_.broken() || !retry_.Wait(stop_)) return;
    }
  }
}

void Stream::Report(const std::exception& failure) {
  const ErrorKind kind = reader_.broken() ? ErrorKind::kRefused : KindOf(failure);
  const Cursor& cursor = reader_.cursor();
  const std::string message =
      fmt::format("{} {} after {}: {}", label_,
                  reader_.broken()                  ? "is stopped until its destination restarts"
                  : kind == ErrorKind::kUnavailable ? "is interrupted"
                                                    : "is stopped",
                  cursor.acknowledged.value_or(cursor.position).Brief(), failure.what());
  retry_.Report(kind, message);
  failing_ = true;
  failed_to_connect_ = !connected_;
  failed_while_reading_ |= connected_;
  if (kind == ErrorKind::kUnavailable) {
    outage_ = coordinator::Problem::Of(failure);
  } else {
    (connected_ ? refused_event_ : refused_connection_) =
        Refusal{coordinator::Problem::Of(failure), message};
  }
  ShowFailure();
}

// A refusal stays visible during an outage, or its alert would clear without a cure.
void Stream::ShowFailure() {
  const std::optional<Refusal>& refusal =
      refused_connection_ ? refused_connection_ : refused_event_;
  consumer_.buffer.SetBlocked(refusal ? std::optional(refusal->message) : std::nullopt);
  const MutexLock lock(failure_mutex_);
  failure_.reset();
  if (outage_) failure_ = {ConsumerState::kInterrupted, *outage_};
  if (refusal) failure_ = {ConsumerState::kBlocked, refusal->problem};
}

coordinator::ConsumerStatus Stream::Status() const {
  MutexLock lock(failure_mutex_);
  coordinator::ConsumerStatus status =
      failure_.value_or(coordinator::ConsumerStatus{ConsumerState::kReading});
  lock.unlock();
  if (!consumer_.activity.active()) status = {ConsumerState::kAway};
  const std::time_t now = std::time(nullptr);
  std::optional<uint32_t> oldest = consumer_.buffer.OldestPendingTime();
  if (!oldest && status.state == ConsumerState::kReading && now - read_at_ > 1) {
    status.lag_seconds = 0;  // The source has nothing more.
    return status;
  }
  if (!oldest) {
    const Cursor cursor = consumer_.buffer.cursor();
    oldest = cursor.acknowledged.value_or(cursor.position).timestamp;
  }
  if (*oldest != 0) status.lag_seconds = std::max<int64_t>(0, now - *oldest);
  return status;
}

// The block is appended before the wait for room, so that a stop or a failure cannot lose it.
void Stream::Publish(Block block) {
  // New entries count as progress, since the gets of a long transaction must not fail until it
  // ends.
  if (failing_ && reader_.reading() && !block.entries.empty()) OnProgress();
  consumer_.buffer.Append(std::move(block));
  read_at_ = std::time(nullptr);
  if (!reader_.reading()) return;
  while (!WaitForRoom()) {
    if (stop_.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
    if (ConsumerIsThere()) continue;
    reader_.Disconnect();
    consumer_.activity.WaitUntilActive(stop_);
  }
}

bool Stream::WaitForRoom() {
  const auto began = std::chrono::steady_clock::now();
  const bool has_room = consumer_.buffer.WaitForRoom(stop_, kIdleCheckPeriod);
  consumer_.buffer.Count([this, began](StreamStats& stats) {
    stats.waited_for_room += std::chrono::steady_clock::now() - began;
    stats.binlog_bytes +=
        reader_.bytes_read() - std::exchange(counted_bytes_, reader_.bytes_read());
  });
  return has_room;
}

bool Stream::ConsumerIsThere() const {
  if (consumer_.buffer.HasWaitingGet()) consumer_.activity.Touch();
  return consumer_.activity.active();
}

void Stream::OnConnected(const Position& from) {
  connected_ = true;
  if (failing_) consumer_.buffer.Count([](StreamStats& stats) { ++stats.reconnects; });
  if (!failing_ || failed_to_connect_) spdlog::info("{} reads from {}", label_, from.Brief());
  refused_connection_.reset();
  if (!failed_while_reading_ || reader_.began_at_end()) outage_.reset();
  ShowFailure();
}

void Stream::OnProgress() {
  if (!std::exchange(failing_, false)) return;
  failed_while_reading_ = false;
  refused_event_.reset();
  outage_.reset();
  retry_.Succeed();
  ShowFailure();
  spdlog::info("{} has resumed", label_);
}

bool Stream::OnPause() {
  writer_.Flush();
  return consumer_.activity.active() || ConsumerIsThere();
}

}  // namespace millrace::stream
