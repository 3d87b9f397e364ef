#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>

#include "server/config/mq_settings.h"
#include "server/format/size_limits.h"

namespace millrace::output {

// A kind of broker implements Producer, and describes itself with a Broker.

struct Header {
  std::string name;
  std::string value;
};

// Record is one message for a broker. Its views stay valid until the broker has received or
// confirmed it, or the producer is destroyed.
struct Record {
  std::string_view topic;
  uint32_t partition;
  std::string_view body;
  std::span<const Header> headers;  // Or properties, as the broker calls them.
  uint32_t partitions = 1;          // Of the topic, as configured; for a broker that creates it.
};

// Fenced is the Error that a Producer throws when another producer has taken its fence name.
struct Fenced : Error {
  explicit Fenced(const std::string& message) : Error(ErrorKind::kRefused, message) {}
};

struct ProducerContext {
  std::string fence_name;  // The same for each leader of a destination; empty for no fence.
  int32_t term = 0;
  size_t batch_bytes = size_t{1} << 20;  // The most that a producer may send as one batch.
  std::stop_token stop;
  // A producer calls this a few times a second while it blocks, and just before it takes the fence.
  // `problem` is what is known to be wrong, or empty. It throws if the producer must give up.
  std::function<void(std::string_view problem)> on_wait;
};

// Producer is one connection to a broker, on which the records of a topic and partition land in
// order. The publisher's thread owns it. After any Error, the publisher destroys it and resends all
// unconfirmed records on a new one, so the destructor must drop what is queued, without waiting.
// It throws format::TooLarge if the broker refuses a record for its size, and Fenced if it is
// fenced.
class Producer {
 public:
  virtual ~Producer() = default;

  virtual void Send(const Record& record) = 0;
  // Returns how many records, from the first on, the broker has stored. A `wait` of zero means that
  // more may follow at once. Otherwise it sends what it can, and waits about that long for answers.
  virtual uint64_t Confirmed(std::chrono::milliseconds wait) = 0;
  // How many records the broker had received at the last Confirmed. It may still discard the
  // unconfirmed ones, as when a Kafka transaction is aborted.
  virtual uint64_t received() const { return 0; }
  // Whether the broker is known to lack the topic. Asking does not create it.
  virtual bool LacksTopic(std::string_view /*topic*/) { return false; }
};

// Broker describes one configured broker, and makes its producers. It is immutable and shared, so
// any thread may call it.
struct Broker {
  // Logs in, so that it also serves as a check, and throws if it cannot. It holds the checked
  // settings, so the Broker must outlive the producer, as must `context`.
  std::function<std::unique_ptr<Producer>(const ProducerContext& context)> connect;
  format::SizeLimits limits;  // As configured.
  bool has_partitions = true;
};

// Reads millrace.mq.message.limit, for a broker that has no such key of its own.
inline format::SizeLimits ConfiguredLimit(const config::BrokerKeys& keys, size_t otherwise) {
  const config::Value limit = keys["millrace.mq.message.limit"];
  return {limit.text.empty() ? otherwise : static_cast<size_t>(ToNumber(limit, 1024, 1 << 30)),
          limit.key};
}

// Confirmations turns a producer's confirmations, in any order, into the count for Confirmed. The
// producer owns it, and calls it from one thread at a time.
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
