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

// A subscribe or an unsubscribe. It may block, so it is not carried out where it is decoded.
struct SubscriptionChange {
  ConsumerId consumer;
  std::optional<Subscription> subscription;  // None unsubscribes.
  bool close_on_failure = false;
};

// A get that waits for a full batch.
struct WaitingGet {
  ConsumerId consumer;
  Demand demand;
  std::optional<std::chrono::nanoseconds> timeout;  // None waits without limit.
};

// What a connection has to do next. At most one of the first three is set.
struct Step {
  std::optional<Reply> reply;
  std::optional<SubscriptionChange> change;  // ApplyChange gives the step that follows.
  std::optional<WaitingGet> get;             // Session::GetIfFull or GetNow does.
  bool close = false;                        // After the reply.
  std::string problem;                       // For the log.
  int error_code = 0;
};

// May block.
Step ApplyChange(ConsumerService& service, const SubscriptionChange& change);
// The step that follows a change which could not even be tried.
Step RefuseChange(const SubscriptionChange& change, std::string_view reason);

// One client's side of Canal's protocol: its bytes go in, and steps come out. It has no socket and
// no clock, and throws neither for a client's fault nor for a refusal by the service.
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

  // False if the client has sent more than a frame's worth that is not yet handled.
  [[nodiscard]] bool Receive(std::string_view bytes);
  // Handles the next request, if all of it has arrived. Not to be called after a step that closes.
  std::optional<Step> Next();

  std::optional<Step> GetIfFull(const WaitingGet& get, std::weak_ptr<ConsumerService::Wake> wake);
  Step GetNow(const WaitingGet& get);

  const Request& request() const { return request_; }  // The last one after the login.
  bool logged_in() const { return logged_in_; }
  // When to close the connection if nothing more happens.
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
