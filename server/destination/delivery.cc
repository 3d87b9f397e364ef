#include "server/destination/delivery.h"

namespace millrace::destination {

using coordinator::Gate;

Batch Delivery::Get(int16_t client_id, int32_t fetch_size) {
  const std::shared_ptr<stream::Consumer> consumer = RequireConsumer(client_id);
  return MayDeliver() ? consumer->buffer.Get(fetch_size) : Batch();
}

std::optional<Batch> Delivery::GetFull(int16_t client_id, Demand demand,
                                       std::weak_ptr<stream::EntryBuffer::Wake> wake,
                                       Caller caller) {
  const std::shared_ptr<stream::Consumer> consumer = RequireConsumer(client_id, caller);
  if (MayDeliver()) return consumer->buffer.GetFull(demand, std::move(wake));
  // A waiting get would hold up the acks behind it on its connection, and a stop waits for those.
  if (stopped_) return Batch();
  consumer->buffer.Park(demand, std::move(wake));
  // The pause may have ended just before the get was parked.
  const Gate gate = term_ ? term_->gate() : Gate::kOpen;
  if (stopped_ || gate == Gate::kShut || (gate == Gate::kOpen && !paused_))
    consumer->buffer.WakeAll();
  return std::nullopt;
}

void Delivery::Ack(int16_t client_id, int64_t batch_id, std::string_view receipt, Caller caller) {
  RequireLease();
  RequireConsumer(client_id, caller)->buffer.Ack(batch_id, receipt);
}

// Canal's clients roll back all batches before they subscribe, and expect no error from that.
void Delivery::Rollback(int16_t client_id, int64_t batch_id, Caller caller) {
  const auto consumer =
      batch_id == 0 ? consumers_.Find(client_id) : RequireConsumer(client_id, caller);
  if (consumer && consumer->is_output == (caller == Caller::kOutput))
    consumer->buffer.Rollback(batch_id);
}

std::shared_ptr<stream::Consumer> Delivery::RequireConsumer(int16_t client_id, Caller caller) {
  if (auto consumer = consumers_.Find(client_id);
      consumer && consumer->subscribed && consumer->is_output == (caller == Caller::kOutput)) {
    consumer->activity.Touch();
    return consumer;
  }
  health_.RequireNoStartFailure(name_);
  Fail(ErrorKind::kInvalid, "clientId:{} of destination:{} should subscribe first", client_id,
       name_);
}

Gate Delivery::RequireLease() const {
  const Gate gate = term_ ? term_->gate() : Gate::kOpen;
  if (gate != Gate::kShut) return gate;
  Fail(ErrorKind::kUnavailable,
       "destination:{} should start first: this node has lost its lease, and another may lead",
       name_);
}

void Delivery::WakeWaitingGets() {
  for (const auto& [id, consumer] : consumers_.All()) consumer->buffer.WakeAll();
}

void Delivery::Stop() {
  stopped_ = true;
  WakeWaitingGets();
}

void Delivery::SetPaused(bool paused) {
  if (paused_.exchange(paused) != paused) WakeWaitingGets();
}

bool Delivery::MayDeliver() const {
  if (RequireLease() == Gate::kPaused || stopped_ || paused_) return false;
  health_.RequireNotBlocked(name_);
  return true;
}

}  // namespace millrace::destination
