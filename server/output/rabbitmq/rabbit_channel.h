#pragma once

#include <amqp.h>

#include "base/owned.h"
#include "server/output/broker.h"
#include "server/output/rabbitmq/rabbit_link.h"

namespace millrace::output::rabbit {

inline std::string_view ViewOf(amqp_bytes_t bytes) {
  return {static_cast<const char*>(bytes.bytes), bytes.len};
}

// Closed is thrown when the broker closes the channel or the connection. Its text has the reason.
struct Closed : Error {
  explicit Closed(const std::string& message) : Error(ErrorKind::kUnavailable, message) {}
};

// Channel is an AMQP 0-9-1 connection with one channel in confirm mode; rabbitmq-c only encodes and
// decodes. A producer owns it, on one thread. It throws Closed, what the Link throws, kUnavailable
// for a silent or garbled peer, and kInvalid for a setting that AMQP cannot encode.
class Channel {
 public:
  using Listener = std::function<void(const amqp_method_t&)>;

  // Logs in, and declares the queue, exchange and binding. Both arguments must outlive it.
  Channel(const Settings& settings, const ProducerContext& context);
  ~Channel();

  // Queues a mandatory message. Their delivery tags count from 1.
  void Publish(const Record& record);
  bool has_room() const { return link_.queued_bytes() < kQueueBytes; }
  // Sends and receives as Link::Exchange does, and keeps the heartbeat. `listener` gets the methods
  // that are not about the connection's state.
  void Poll(std::chrono::milliseconds wait, const Listener& listener);
  // Why the broker has stopped reading, or empty.
  const std::string& alarm() const { return alarm_; }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t kQueueBytes = size_t{256} * 1024;

  void Greet();
  void LogIn();
  void Declare();
  void Await(amqp_method_number_t answer, const Listener& listener = {});
  void OnMethod(const amqp_method_t& method, const Listener& listener);
  void QueueMethod(amqp_channel_t channel, amqp_method_number_t id, void* method);
  template <typename Method>
  void Call(amqp_method_number_t id, Method method);
  void QueueFrame(uint8_t type, amqp_channel_t channel, std::string_view head,
                  std::string_view rest);
  std::string_view Encoded(int size) const;

  const Settings& settings_;
  const ProducerContext& context_;
  Link link_;
  Owned<amqp_connection_state_t_, amqp_destroy_connection> decoder_ =
      Own<amqp_destroy_connection>(amqp_new_connection());
  std::string scratch_;
  size_t frame_bytes_;
  std::chrono::milliseconds heartbeat_;
  bool is_tuned_ = false;
  Clock::time_point heard_at_ = Clock::now();
  Clock::time_point beat_at_ = Clock::now();
  std::string alarm_;
};

}  // namespace millrace::output::rabbit
