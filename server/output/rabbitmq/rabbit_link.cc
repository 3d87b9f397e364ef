#include "server/output/rabbitmq/rabbit_link.h"

#include <array>
#include <utility>

#include "net/transport.h"

namespace millrace::output::rabbit {

namespace asio = boost::asio;
using boost::system::error_code;

struct Link::State : net::Transport {
  error_code Await(const std::function<void(Done)>& start) override {
    const auto deadline = std::chrono::steady_clock::now() + net::Socket::kTimeout;
    bool is_done = false;
    error_code result;
    start([&](const error_code& error) {
      result = error;
      is_done = true;
    });
    // After a throw or a timeout, the handler is destroyed without being run.
    while (std::chrono::steady_clock::now() < deadline) {
      io.restart();
      io.run_for(std::chrono::milliseconds(100));
      if (is_done) return result;
      on_wait();
    }
    return asio::error::timed_out;
  }

  void StartTransfers() {
    if (!std::exchange(is_reading, true)) {
      StartRead(asio::buffer(input), [this](const error_code& error, size_t size) {
        is_reading = false;
        received = size;
        read_error = error;
      });
    }
    if (!writing.empty() || queued.empty()) return;
    writing.swap(queued);
    // After a failed write, no other starts. The read reports the failure, once it has delivered
    // what the broker sent last, which may be the reason.
    StartWrite(writing, [this](const error_code& error, size_t) {
      if (!error) writing.clear();
    });
  }

  std::function<void()> on_wait;
  std::string queued;
  std::string writing;
  std::array<char, size_t{64} * 1024> input{};
  bool is_reading = false;
  size_t received = 0;
  error_code read_error;
};

Link::Link(const Settings& settings, const std::stop_token& stop,
           const std::function<void()>& on_wait)
    : state_(std::make_unique<State>()) {
  state_->on_wait = on_wait;
  if (const error_code error = state_->Connect(settings.host, settings.port, stop)) {
    Fail(ErrorKind::kUnavailable, "cannot connect to RabbitMQ at {}:{}: {}", settings.host,
         settings.port, error.message());
  }
  if (settings.tls.mode != net::TlsMode::kDisabled)
    state_->StartTls(settings.tls, settings.host, "millrace.mq.trustStore");
}

Link::~Link() = default;

void Link::Queue(std::string_view bytes) { state_->queued += bytes; }

size_t Link::queued_bytes() const { return state_->queued.size(); }

std::string_view Link::Exchange(std::chrono::milliseconds wait) {
  State& state = *state_;
  state.StartTransfers();
  state.io.restart();
  if (state.io.poll() == 0 && state.io.run_one_for(wait) > 0) state.io.poll();
  if (state.read_error)
    Fail(ErrorKind::kUnavailable, "lost the connection to RabbitMQ: {}",
         state.read_error.message());
  return {state.input.data(), std::exchange(state.received, 0)};
}

void Link::Abandon() {
  error_code ignored;
  state_->socket.set_option(asio::socket_base::linger(true, 0), ignored);
}

}  // namespace millrace::output::rabbit
