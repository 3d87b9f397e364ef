#include "server/tcp/session.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"
#include "proto/packet.pb.h"

namespace millrace::tcp {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using wire::Packet;

constexpr size_t kTokenBytes = 20;
constexpr size_t kMaxReceiptBytes = 8192;
constexpr size_t kMaxShownNameBytes = 64;
constexpr int64_t kNoWait = -1;

// Refusal is thrown for a request that was decoded, but cannot be served.
struct Refusal : std::runtime_error {
  Refusal(ErrorCode with_code, const char* message) : runtime_error(message), code(with_code) {}
  ErrorCode code;
};

struct Garbled : std::runtime_error {
  Garbled() : runtime_error("a frame cannot be decoded") {}
};

Step Refuse(ErrorCode code, std::string_view message) {
  return {.reply = ErrorReply(code, message),
          .problem = Printable(message),
          .error_code = static_cast<int>(code)};
}

Step CloseBecause(std::string problem) { return {.close = true, .problem = std::move(problem)}; }

// Turns whatever `action` throws into the step that answers it.
template <typename Action>
auto Answer(const Action& action) -> decltype(action()) {
  try {
    return action();
  } catch (const Garbled& garbled) {
    return CloseBecause(garbled.what());
  } catch (const Refusal& refusal) {
    return Refuse(refusal.code, refusal.what());
  } catch (const std::exception& error) {
    return Refuse(ErrorCode::kFailed, error.what());
  }
}

template <typename Message>
Message Decode(std::string_view bytes) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) throw Garbled();
  return message;
}

template <typename Message>
ConsumerId ConsumerOf(const Message& message) {
  if (message.destination().empty() || message.client_id().empty()) {
    throw Refusal(ErrorCode::kNoConsumer, "destination or clientId is null");
  }
  const std::optional<int16_t> id = ParseNumber<int16_t>(message.client_id());
  if (!id) throw Refusal(ErrorCode::kFailed, "clientId must be a number from -32768 to 32767");
  return {message.destination(), *id};
}

// Returns nothing for no limit. A wait of over 100 years counts as that, since it could overflow.
std::optional<nanoseconds> WaitOf(const wire::Get& get) {
  constexpr std::array<nanoseconds, 7> kUnits = {1ns, 1us, 1ms, 1s, 1min, 1h, 24h};
  constexpr nanoseconds kLongest = std::chrono::years(100);
  const auto index = static_cast<size_t>(get.unit());
  const nanoseconds unit = index < kUnits.size() ? kUnits[index] : 1ms;
  if (get.timeout() <= 0 || get.timeout() > kLongest / unit) return std::nullopt;
  return unit * get.timeout();
}

std::chrono::milliseconds IdleLimit(int32_t asked_ms) {
  return asked_ms > 0 ? std::chrono::milliseconds(asked_ms) : 1h;
}

}  // namespace

Step ApplyChange(ConsumerService& service, const SubscriptionChange& change, const Peer& peer) {
  Step step = Answer([&] {
    const std::optional<Subscription>& wanted = change.subscription;
    if (!wanted) {
      service.Unsubscribe(change.consumer);
      return Step{.reply = SuccessReply()};
    }
    const Subscribed subscribed = service.Subscribe(change.consumer, *wanted, peer);
    return Step{.reply = wanted->copy ? CopyReply(subscribed)
                                      : SuccessReply(wanted->whole_transactions || wanted->exact)};
  });
  step.close = change.close_on_failure && !step.problem.empty();
  return step;
}

Step RefuseChange(const SubscriptionChange& change, std::string_view reason) {
  Step step = Refuse(ErrorCode::kFailed, reason);
  step.close = change.close_on_failure;
  return step;
}

Session::Session(const config::ServerSettings& settings, ConsumerService& service, std::string seed,
                 Clock::time_point now)
    : settings_(settings),
      service_(service),
      seed_(std::move(seed)),
      login_deadline_(now + settings.login_timeout) {}

bool Session::Receive(std::string_view bytes) {
  if (frames_.buffered() > kMaxFrameBytes + sizeof(uint32_t)) return false;
  frames_.Append(bytes);
  return true;
}

std::optional<Step> Session::Next() {
  std::optional<std::string_view> frame;
  try {
    frame = frames_.Next(logged_in_ ? kMaxFrameBytes : kMaxLoginFrameBytes);
  } catch (const Error& error) {
    return CloseBecause(error.what());
  }
  if (!frame) return std::nullopt;
  return Answer([&] { return Handle(*frame); });
}

template <typename Message>
ConsumerId Session::NoteConsumer(const Message& message) {
  request_.destination = message.destination();
  ConsumerId consumer = ConsumerOf(message);
  request_.client_id = consumer.client_id;
  return consumer;
}

Step Session::Handle(std::string_view frame) {
  const auto packet = Decode<Packet>(frame);
  if (!logged_in_) return Login(packet.body());  // Canal ignores the packet's type here too.
  request_ = {};
  request_.type = Packet::Type_Name(packet.type());
  switch (packet.type()) {
    case Packet::SUBSCRIPTION:
    case Packet::UNSUBSCRIPTION: {
      const auto request = Decode<wire::Subscription>(packet.body());
      SubscriptionChange change{.consumer = NoteConsumer(request)};
      if (packet.type() == Packet::SUBSCRIPTION) {
        const bool is_copy = request.exact() && request.copy();
        change.subscription = {request.filter(), request.whole_transactions(), request.exact(),
                               is_copy, is_copy && request.resumes()};
      }
      return {.change = std::move(change)};
    }
    case Packet::GET:
      return Get(packet.body());
    case Packet::CLIENTACK:
    case Packet::CLIENTROLLBACK:
      return Settle(packet.body(), packet.type() == Packet::CLIENTACK);
    default:
      return Refuse(ErrorCode::kFailed, fmt::format("packet type={} is NOT supported",
                                                    Packet::Type_Name(packet.type())));
  }
}

Step Session::Login(const std::string& body) {
  const auto login = Decode<wire::ClientAuth>(body);
  const bool needs_token = !settings_.password_hash.empty();
  const std::string token = FromHex(login.password()).value_or("");
  const bool is_proved = !needs_token || (token.size() == kTokenBytes && Proves(token));
  if (!is_proved || (!settings_.user.empty() && login.username() != settings_.user)) {
    std::string message = "auth failed for user:" + login.username().substr(0, kMaxShownNameBytes);
    const bool is_malformed =
        needs_token && !login.password().empty() && token.size() != kTokenBytes;
    if (is_malformed) {
      message += "; this client does not scramble its password, so it cannot use canal.passwd";
    }
    Step step = Refuse(ErrorCode::kFailed, message);
    step.close = is_malformed || ++failed_logins_ == kMaxLoginAttempts;
    return step;
  }
  logged_in_ = true;
  read_idle_ = IdleLimit(login.net_read_timeout());
  write_idle_ = IdleLimit(login.net_write_timeout());
  if (login.destination().empty() || login.client_id().empty()) return {.reply = SuccessReply()};
  Step step = Answer([&] {
    return Step{.change = SubscriptionChange{.consumer = ConsumerOf(login),
                                             .subscription = Subscription{login.filter()},
                                             .close_on_failure = true}};
  });
  step.close = !step.change;
  return step;
}

bool Session::Proves(std::string_view token) const {
  const std::string stored = settings_.password_hash.Get();
  return EqualSecrets(Sha1(Xor(token, Sha1(seed_ + stored))), stored);
}

// auto_ack is ignored, as in Canal: every client sends an ack of its own.
Step Session::Get(const std::string& body) {
  const auto request = Decode<wire::Get>(body);
  WaitingGet get{.consumer = NoteConsumer(request),
                 .demand = {std::max(request.fetch_size(), 0), request.eager()},
                 .timeout = WaitOf(request)};
  if (!request.refill_id().empty()) {
    Refill refill{request.refill_id()};
    for (int i = 0; i + 1 < request.refill_names_size(); i += 2)
      refill.tables.emplace_back(request.refill_names(i), request.refill_names(i + 1));
    service_.RequestRefill(get.consumer, std::move(refill));
  }
  return request.timeout() == kNoWait ? GetNow(get) : Step{.get = std::move(get)};
}

Step Session::Settle(const std::string& body, bool is_ack) {
  const auto request = Decode<wire::BatchReference>(body);
  const ConsumerId consumer = NoteConsumer(request);
  if (!is_ack) {
    service_.Rollback(consumer, request.batch_id());
  } else if (request.batch_id() == 0) {
    return Refuse(ErrorCode::kNoBatchId, "batchId should assign value");
  } else if (request.receipt().size() > kMaxReceiptBytes) {
    return Refuse(ErrorCode::kFailed, fmt::format("a receipt has over {} bytes", kMaxReceiptBytes));
  } else if (request.batch_id() != Batch::kEmpty) {
    service_.Ack(consumer, request.batch_id(), request.receipt());
  }
  return {};
}

std::optional<Step> Session::GetIfFull(const WaitingGet& get,
                                       std::weak_ptr<ConsumerService::Wake> wake) {
  return Answer([&]() -> std::optional<Step> {
    std::optional<Batch> batch = service_.GetFull(get.consumer, get.demand, std::move(wake));
    if (!batch) return std::nullopt;
    return Step{.reply = BatchReply(std::move(*batch))};
  });
}

Step Session::GetNow(const WaitingGet& get) {
  return Answer(
      [&] { return Step{.reply = BatchReply(service_.Get(get.consumer, get.demand.fetch_size))}; });
}

Clock::time_point Session::Deadline(Clock::time_point last_read,
                                    Clock::time_point last_write) const {
  if (!logged_in_) return login_deadline_;
  // A client has nothing to say while it waits for a reply, so that time does not count as idle.
  return std::min(std::max(last_read, last_write) + read_idle_, last_write + write_idle_);
}

}  // namespace millrace::tcp
