#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>

#include "server/config/mq_settings.h"
#include "server/format/size_limits.h"

namespace millrace::output {

struct Header {
  std::string name;
  std::string value;
};

// Its views last until it is received or confirmed, or the producer is destroyed.
struct Record {
  std::string_view topic;
  uint32_t partition;
  std::string_view body;
  std::span<const Header> headers;  // Or properties, as the broker calls them.
  uint32_t partitions = 1;          // Of the topic, as configured; for a broker that creates it.
};

// Another producer has taken this one's fence name.
struct Fenced : Error {
  explicit Fenced(const std::string& message) : Error(ErrorKind::kRefused, message) {}
};

struct ProducerContext {
  std::string fence_name;  // The same for each leader of a destination; empty for no fence.
  int32_t term = 0;
  size_t batch_bytes = size_t{1} << 20;  // Records that travel as one hold no more.
  std::stop_token stop;
  // To be called a few times a second by any call that blocks, and just before taking the fence,
  // with what is known to be wrong, if anything. It throws if the producer has to give up.
  std::function<void(std::string_view problem)> on_wait;
};

// One connection to a broker, for one thread. Records of one topic and partition land in order.
// After any Error, it is destroyed, and a new one gets all that was not confirmed; so destroying it
// drops what it has queued, without waiting.
class Producer {
 public:
  virtual ~Producer() = default;

  virtual void Send(const Record& record) = 0;
  // How many records, from the first on, the broker has stored. With a `wait` of zero more are
  // about to be sent. Otherwise it sends what the broker can take, and waits about that long for
  // news.
  virtual uint64_t Confirmed(std::chrono::milliseconds wait) = 0;
  // How many it had received by then, though it may still discard those that are not confirmed.
  virtual uint64_t received() const { return 0; }
};

// The checked settings of one kind of broker. Any thread may call.
class Broker {
 public:
  struct Limit {
    size_t body_bytes;
    std::string name;  // Of the setting.
  };

  virtual ~Broker() = default;

  // Logs in, so that it also serves as a check. `context` outlives the producer.
  virtual std::unique_ptr<Producer> Connect(const ProducerContext& context) const = 0;
  virtual Limit limit() const = 0;
  virtual bool has_partitions() const { return true; }
};

// For a broker that has no key of its own for it.
inline Broker::Limit ConfiguredLimit(const config::BrokerKeys& keys, size_t otherwise) {
  const config::Value limit = keys["millrace.mq.message.limit"];
  return {limit.text.empty() ? otherwise : static_cast<size_t>(ToNumber(limit, 1024, 1 << 30)),
          limit.key};
}

// Turns confirmations in any order into the count that Producer::Confirmed gives.
class Confirmations {
 public:
  // Returns the number of the record that is being sent.
  uint64_t Add() {
    done_.push_back(false);
    return count_ + done_.size() - 1;
  }
  void Confirm(uint64_t number) {
    if (number >= count_) done_.at(number - count_) = true;
    for (; !done_.empty() && done_.front(); done_.pop_front()) ++count_;
  }

  uint64_t count() const { return count_; }
  bool complete() const { return done_.empty(); }

 private:
  uint64_t count_ = 0;
  std::deque<bool> done_;
};

}  // namespace millrace::output
