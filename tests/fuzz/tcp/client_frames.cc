#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "proto/packet.pb.h"
#include "server/tcp/session.h"

namespace millrace::tcp {
namespace {

// Serves the destination "example", and aborts if it is reached without a login.
class GuardedService : public ConsumerService {
 public:
  explicit GuardedService(bool may_serve) : may_serve_(may_serve) {}

  Subscribed Subscribe(const ConsumerId& consumer, const Subscription&, const Peer&) override {
    Check(consumer);
    return {};
  }
  void Unsubscribe(const ConsumerId& consumer) override { Check(consumer); }
  Batch Get(const ConsumerId& consumer, int32_t) override {
    Check(consumer);
    return {};
  }
  std::optional<Batch> GetFull(const ConsumerId& consumer, Demand demand,
                               std::weak_ptr<Wake>) override {
    return Get(consumer, demand.fetch_size);
  }
  void RequestRefill(const ConsumerId& consumer, Refill) override { Check(consumer); }
  void Ack(const ConsumerId& consumer, int64_t, std::string_view) override { Check(consumer); }
  void Rollback(const ConsumerId& consumer, int64_t) override { Check(consumer); }

 private:
  void Check(const ConsumerId& consumer) const {
    if (!may_serve_) std::abort();
    if (consumer.destination != "example") {
      Fail(ErrorKind::kInvalid, "destination:{} should start first", consumer.destination);
    }
  }

  bool may_serve_;
};

void Converse(std::string_view bytes, bool needs_password) {
  const config::ServerSettings settings{.password_hash = std::string(needs_password ? 20 : 0, 'x')};
  GuardedService service(!needs_password);
  Session session(settings, service, "12345678", Clock::time_point());
  if (!session.Receive(bytes)) return;
  while (std::optional<Step> step = session.Next()) {
    if (step->change) step = ApplyChange(service, *step->change, {});
    if (step->get) step = session.GetIfFull(*step->get, {});
    if (step->reply && !wire::Packet().ParseFromString(step->reply->head.substr(4))) std::abort();
    if (step->close) return;
  }
}

}  // namespace
}  // namespace millrace::tcp

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const bool needs_password : {false, true}) {
    millrace::tcp::Converse({reinterpret_cast<const char*>(data), size}, needs_password);
  }
  return 0;
}
