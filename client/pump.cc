#include "client/pump.h"

namespace millrace::client {
namespace {

using std::chrono::milliseconds;

// A server takes requests in order, so acks wait behind a get.
constexpr milliseconds kWaitBeforeAcks{10};
constexpr milliseconds kEagerWait{500};
constexpr milliseconds kWaitForFullBatch{50};
constexpr std::chrono::seconds kLongestStall{60};

}  // namespace

void Pump::Run(const std::stop_token& stop, const std::stop_token& cut,
               const std::function<void()>& on_answer) {
  while (!stop.stop_requested() && !dispatcher_.failed()) {
    if (cut.stop_requested()) Fail(ErrorKind::kCancelled, "the lead or the turn has passed on");
    const uint64_t done = SendAcks();
    dispatcher_.Admit(held_back_);
    SendGets();
    connection_.Flush();
    if (gets_in_flight_ == 0) {
      dispatcher_.WaitForProgress(done, kEagerWait, cut);
      continue;
    }
    const auto asked_at = std::chrono::steady_clock::now();
    // A server that is stopping answers at once.
    if (!Receive() && std::chrono::steady_clock::now() < asked_at + kWaitBeforeAcks / 2) {
      dispatcher_.WaitForProgress(done, kWaitBeforeAcks, cut);
    }
    answered_ = true;
    on_answer();
  }
}

uint64_t Pump::SendAcks() {
  const uint64_t done = dispatcher_.done();
  while (const std::optional<int64_t> id = assembler_.TakeAck(done)) {
    connection_.Ack(*id);
    last_busy_ = std::chrono::steady_clock::now();
  }
  return done;
}

void Pump::SendGets() {
  if (!held_back_.empty() || !dispatcher_.HasRoom()) return;
  const milliseconds idle_wait = connection_.is_extended() ? kEagerWait : kWaitForFullBatch;
  for (; gets_in_flight_ < (has_backlog_ ? options_.gets_in_flight : 1); ++gets_in_flight_) {
    const bool is_idle = answered_ && !assembler_.has_unacked() && !has_backlog_;
    connection_.Get(is_idle ? idle_wait : kWaitBeforeAcks);
  }
}

// Returns false for an empty batch.
bool Pump::Receive() {
  const ReceivedBatch batch = connection_.Receive();
  --gets_in_flight_;
  has_backlog_ = batch.frame->size() > static_cast<size_t>(options_.batch_kib) * 512;
  assembler_.Add(batch, held_back_);
  const auto now = std::chrono::steady_clock::now();
  if (!batch.entries.empty() || !assembler_.in_transaction() || !dispatcher_.idle()) {
    last_busy_ = now;
  } else if (!connection_.is_extended() && now > last_busy_ + kLongestStall) {
    Fail(
        ErrorKind::kRefused,
        "a transaction has not ended for {} s. Canal would lose the part that is acknowledged, so "
        "its buffer must hold all of it: raise canal.instance.memory.buffer.size, or use the order "
        "by row key",
        kLongestStall.count());
  }
  return !batch.entries.empty();
}

void Pump::Finish() {
  dispatcher_.Halt();
  // Closing with answers unread would reset the connection, and the acks with it.
  for (; gets_in_flight_ > 0; --gets_in_flight_) connection_.Receive();
  SendAcks();
  connection_.Flush();
}

}  // namespace millrace::client
