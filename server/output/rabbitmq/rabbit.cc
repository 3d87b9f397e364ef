#include <algorithm>
#include <set>

#include "server/output/open_broker.h"
#include "server/output/rabbitmq/rabbit_channel.h"

namespace millrace::output::rabbit {
namespace {

constexpr size_t kUsualLimit = size_t{16} << 20;  // The max_message_size of RabbitMQ 4.
constexpr std::chrono::milliseconds kRestAfterRefusal{500};

// RabbitMQ may return or reject one record and accept the next, which would break their order. So
// the first record of each routing key must be confirmed before anything else is sent. After a
// refusal, the refused record and all later ones are sent again, one at a time. That happens on the
// same connection, so that earlier records are not repeated.
class RabbitProducer : public Producer {
 public:
  RabbitProducer(const Settings& settings, const ProducerContext& context)
      : settings_(settings), context_(context), channel_(settings, context) {}

  void Send(const Record& record) override {
    if (record.topic.size() > kLongestName) {
      Fail(ErrorKind::kRefused, "the topic {} is over the {} bytes of a routing key", record.topic,
           kLongestName);
    }
    waiting_.push_back(record);
  }

  uint64_t Confirmed(std::chrono::milliseconds wait) override {
    const uint64_t before = confirmed_;
    const Clock::time_point deadline = Clock::now() + wait;
    do {
      PublishWaiting();
      Listen(std::chrono::ceil<std::chrono::milliseconds>(
          std::max(deadline - Clock::now(), Clock::duration::zero())));
      Settle();
    } while (confirmed_ == before && Clock::now() < deadline);
    if (!in_flight_.empty() || !waiting_.empty())
      context_.on_wait(channel_.alarm().empty() ? refusal_ : channel_.alarm());
    return confirmed_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Flight {
    Record record;
    bool goes_alone;
    bool is_answered = false;
    bool is_refused = false;
  };

  void PublishWaiting() {
    if (is_recalling_ || Clock::now() < rest_until_) return;
    while (!waiting_.empty() && channel_.has_room() &&
           (in_flight_.empty() || !in_flight_.back().goes_alone)) {
      const Record& record = waiting_.front();
      channel_.Publish(record);
      in_flight_.push_back({record, confirmed_ + in_flight_.size() < careful_until_ ||
                                        !routed_keys_.contains(record.topic)});
      waiting_.pop_front();
    }
  }

  void Listen(std::chrono::milliseconds wait) try {
    channel_.Poll(wait, [this](const amqp_method_t& method) { OnMethod(method); });
  } catch (const Closed& closed) {
    const std::string_view reason = closed.what();
    if (reason.find(" is larger than ") == std::string_view::npos) throw;
    for (const Flight& flight : in_flight_) {
      const size_t bytes = flight.record.body.size();
      if (reason.find(fmt::format("message size {} ", bytes)) != std::string_view::npos)
        throw format::TooLarge(std::string(flight.record.topic), bytes, true,
                               "the broker's max_message_size");
    }
    throw;
  }

  void OnMethod(const amqp_method_t& method) {
    if (method.id == AMQP_BASIC_ACK_METHOD) {
      const auto& ack = *static_cast<const amqp_basic_ack_t*>(method.decoded);
      OnAnswer(ack.delivery_tag, ack.multiple != 0, true);
    } else if (method.id == AMQP_BASIC_NACK_METHOD) {
      const auto& nack = *static_cast<const amqp_basic_nack_t*>(method.decoded);
      OnAnswer(nack.delivery_tag, nack.multiple != 0, false);
    } else if (method.id == AMQP_BASIC_RETURN_METHOD) {
      OnReturn(ViewOf(static_cast<const amqp_basic_return_t*>(method.decoded)->routing_key));
    }
  }

  void OnAnswer(uint64_t tag, bool with_earlier, bool is_taken) {
    if (tag >= first_tag_ + in_flight_.size())
      Fail(ErrorKind::kUnavailable, "RabbitMQ has confirmed a message that was not sent");
    for (uint64_t each = with_earlier ? first_tag_ : std::max(tag, first_tag_); each <= tag;
         ++each) {
      Flight& flight = in_flight_[each - first_tag_];
      if (std::exchange(flight.is_answered, true) || is_taken) continue;
      Recall(flight, fmt::format("RabbitMQ rejects a message with the routing key '{}'; a queue "
                                 "may be full or down",
                                 flight.record.topic));
    }
  }

  // A return has no tag, but it comes before its message's ack. So the returned message is the
  // first unanswered one with that routing key, or a later one, which is then resent too.
  void OnReturn(std::string_view routing_key) {
    const auto first = std::ranges::find_if(in_flight_, [&](const Flight& flight) {
      return !flight.is_answered && flight.record.topic == routing_key;
    });
    if (first == in_flight_.end())
      Fail(ErrorKind::kUnavailable, "RabbitMQ has returned a message that was not sent");
    Recall(*first, fmt::format("RabbitMQ has no queue for the routing key '{}' on the exchange "
                               "'{}'; bind one, or correct canal.mq.topic",
                               routing_key, settings_.exchange));
  }

  void Recall(Flight& flight, std::string reason) {
    flight.is_refused = true;
    is_recalling_ = true;
    refusal_ = std::move(reason);
  }

  void Settle() {
    for (; !in_flight_.empty(); in_flight_.pop_front(), ++first_tag_, ++confirmed_) {
      const Flight& first = in_flight_.front();
      if (!first.is_answered || first.is_refused) break;
      if (first.goes_alone) routed_keys_.emplace(first.record.topic);
      if (!is_recalling_) refusal_.clear();
    }
    if (!is_recalling_ || !std::ranges::all_of(in_flight_, &Flight::is_answered)) return;
    careful_until_ = std::max(careful_until_, confirmed_ + in_flight_.size() + waiting_.size());
    first_tag_ += in_flight_.size();
    for (; !in_flight_.empty(); in_flight_.pop_back())
      waiting_.push_front(in_flight_.back().record);
    is_recalling_ = false;
    rest_until_ = Clock::now() + kRestAfterRefusal;
  }

  const Settings& settings_;
  const ProducerContext& context_;
  Channel channel_;
  // The records in their order: confirmed, in flight, waiting.
  uint64_t confirmed_ = 0;
  std::deque<Flight> in_flight_;
  std::deque<Record> waiting_;
  uint64_t first_tag_ = 1;  // The delivery tag of the first record in flight.
  std::set<std::string, std::less<>> routed_keys_;
  bool is_recalling_ = false;   // A record in flight was refused.
  uint64_t careful_until_ = 0;  // Records below this number are sent one at a time.
  Clock::time_point rest_until_;
  std::string refusal_;
};

}  // namespace
}  // namespace millrace::output::rabbit

millrace::output::Broker millrace::output::OpenRabbitMq(const config::BrokerKeys& keys) {
  const auto connect = [settings = rabbit::ReadSettings(keys)](const ProducerContext& context) {
    return std::make_unique<rabbit::RabbitProducer>(settings, context);
  };
  return {.connect = connect,
          .limits = ConfiguredLimit(keys, rabbit::kUsualLimit),
          .has_partitions = false};
}
