#include "server/destination/destination.h"
#include "server/output/open_broker.h"

namespace millrace::destination {

// A broker is client 1001, as in Canal, so the two modes share a cursor.
class Destination::Outlet : public output::Publisher::Host {
 public:
  explicit Outlet(Destination& destination) : owner_(destination) {}

  void Subscribe() override { owner_.Subscribe(kId, {}); }
  std::optional<Batch> Get(Demand demand, std::weak_ptr<stream::EntryBuffer::Wake> wake) override {
    return owner_.GetFull(kId, demand, std::move(wake));
  }
  void Ack(int64_t batch_id) override { owner_.Ack(kId, batch_id); }
  void Rollback() override { owner_.Rollback(kId, 0); }
  bool Release(int64_t batch_id) override {
    return owner_.RequireFeed(kId)->buffer.Release(batch_id);
  }
  void AckReleased() override {
    owner_.RequireLease();
    owner_.RequireFeed(kId)->buffer.AckReleased();
  }
  uint64_t Restart() override {
    const std::lock_guard lock(owner_.change_mutex_);
    const uint64_t repeated = owner_.RequireFeed(kId)->buffer.DroppedPastCursor();
    owner_.StartStream(kId, owner_.Save().consumers.at(kId), true);
    return repeated;
  }
  void RequireLease() const override { owner_.RequireLease(); }
  std::string FenceName() const override {
    const std::lock_guard lock(owner_.mutex_);
    return owner_.term_ ? owner_.fence_name_ : "";
  }
  void Resign() override { owner_.term_->End(); }

 private:
  static constexpr int16_t kId = coordinator::kCanalClientId;

  Destination& owner_;
};

void Destination::StartPublishing() {
  outlet_ = std::make_unique<Outlet>(*this);
  publisher_->Start(*outlet_);
}

}  // namespace millrace::destination
