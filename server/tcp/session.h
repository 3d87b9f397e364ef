#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/config/settings.h"
#include "server/tcp/consumer_service.h"
#include "server/tcp/frames.h"

namespace millrace::tcp {

using Clock = std::chrono::steady_clock;

// SubscriptionChange is a subscribe or an unsubscribe. It may block, so a worker carries it out.
struct SubscriptionChange {
  ConsumerId consumer;
  std::optional<Subscription> subscription;  // Absent for an unsubscribe.
  bool close_on_failure = false;
};

// WaitingGet is a get that waits for a full batch.
struct WaitingGet {
  ConsumerId consumer;
  Demand demand;
  std::optional<std::chrono::nanoseconds> timeout;  // Absent for no limit.
};

// Step says what a connection must do next. At most one of `reply`, `change` and `get` is set.
struct Step {
  std::optional<Reply> reply;
  std::optional<SubscriptionChange> change;  // Pass it to ApplyChange for the next step.
  std::optional<WaitingGet> get;             // Pass it to Session::GetIfFull or GetNow.
  bool close = false;                        // After the reply.
  std::string problem;                       // For the log.
  int error_code = 0;
};

// Carries out a change, which may block, and returns the step that answers it.
Step ApplyChange(ConsumerService& service, const SubscriptionChange& change, const Peer& peer);
// Returns the step that answers a change which could not be tried.
Step RefuseChange(const SubscriptionChange& change, std::string_view reason);

// Session speaks Canal's protocol with one client: the client's bytes go in, and steps come out. It
// has no socket and no clock. A connection owns it, and calls it only on the socket thread. A
// client's fault or a refusal by the service becomes a step, and is not thrown.
class Session {
 public:
  static constexpr size_t kSeedBytes = 8;
  static constexpr size_t kMaxLoginFrameBytes = size_t{64} * 1024;
  static constexpr size_t kMaxFrameBytes = size_t{1024} * 1024;
  static constexpr int kMaxLoginAttempts = 5;

  // `settings` and `service` must outlive it.
  Session(const config::ServerSettings& settings, ConsumerService& service, std::string seed,
          Clock::time_point now);

  Reply Handshake() const { return HandshakeReply(seed_); }

  // Returns false if more than the largest frame is already waiting to be handled.
  [[nodiscard]] bool Receive(std::string_view bytes);
  // Handles the next request, if all of it has arrived. Do not call it after a closing step.
  std::optional<Step> Next();

  std::optional<Step> GetIfFull(const WaitingGet& get, std::weak_ptr<ConsumerService::Wake> wake);
  Step GetNow(const WaitingGet& get);

  const Request& request() const { return request_; }  // The latest; a login is not one.
  bool logged_in() const { return logged_in_; }
  // Returns when to close the connection if nothing more happens.
  Clock::time_point Deadline(Clock::time_point last_read, Clock::time_point last_write) const;

 private:
  template <typename Message>
  ConsumerId NoteConsumer(const Message& message);
  Step Handle(std::string_view frame);
  Step Login(const std::string& body);
  bool Proves(std::string_view token) const;
  Step Get(const std::string& body);
  Step Settle(const std::string& body, bool is_ack);

  const config::ServerSettings& settings_;
  ConsumerService& service_;
  std::string seed_;
  Clock::time_point login_deadline_;
  FrameReader frames_;
  Request request_;
  int failed_logins_ = 0;
  bool logged_in_ = false;
  std::chrono::milliseconds read_idle_{};
  std::chrono::milliseconds write_idle_{};
};

}  // namespace millrace::tcp
