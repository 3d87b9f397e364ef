#pragma once

#include "server/destination/destination.h"

namespace millrace::destination {

// PublisherHost makes a broker's Publisher the destination's client 1001, as in Canal, so that the
// modes share one cursor. The Destination owns it, and the publisher's thread calls it.
class Destination::PublisherHost : public output::Publisher::Host {
 public:
  explicit PublisherHost(Destination& owner) : owner_(owner), delivery_(owner.delivery_) {}

  void Subscribe() override { owner_.Subscribe(kId, {}); }
  std::optional<Batch> Get(Demand demand, std::weak_ptr<stream::EntryBuffer::Wake> wake) override {
    return delivery_.GetFull(kId, demand, std::move(wake));
  }
  void Ack(int64_t batch_id) override { delivery_.Ack(kId, batch_id); }
  void Rollback() override { delivery_.Rollback(kId, 0); }
  bool Release(int64_t batch_id) override {
    return delivery_.RequireConsumer(kId)->buffer.Release(batch_id);
  }
  void AckReleased() override {
    delivery_.RequireLease();
    delivery_.RequireConsumer(kId)->buffer.AckReleased();
  }

  uint64_t Restart() override {
    uint64_t repeated = 0;
    owner_.control_->Run([&] {
      repeated = delivery_.RequireConsumer(kId)->buffer.DroppedPastCursor();
      owner_.consumers_.Start(kId, owner_.ledger_.Save().consumers.at(kId), true);
    });
    return repeated;
  }

  void RequireLease() const override { delivery_.RequireLease(); }
  std::string FenceName() const override { return owner_.term_ ? owner_.fence_name_ : ""; }
  void Resign() override { owner_.term_->End(); }

 private:
  static constexpr int16_t kId = coordinator::kCanalClientId;

  Destination& owner_;
  Delivery& delivery_;
};

}  // namespace millrace::destination
