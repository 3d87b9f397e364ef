#include "server/output/rabbitmq/rabbit_link.h"

#include <array>
#include <optional>
#include <utility>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>

#include "net/resolve.h"
#include "net/socket.h"
#include "net/tls_client.h"

namespace millrace::output::rabbit {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

struct Link::State {
  template <typename Start>
  error_code Await(const std::function<void()>& on_wait, const Start& start) {
    const auto deadline = std::chrono::steady_clock::now() + net::Socket::kTimeout;
    bool is_done = false;
    error_code result;
    start([&](const error_code& error, const auto&...) {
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

  void StartTls(const Settings& settings, const std::function<void()>& on_wait) {
    const net::TlsSettings& checks = settings.tls;
    SSL* handle = tls.emplace(socket, context.emplace(net::ClientContext(checks))).native_handle();
    const std::string& host = settings.host;
    net::NameServer(handle, checks, host);
    const error_code error = Await(
        on_wait, [&](auto done) { tls->async_handshake(asio::ssl::stream_base::client, done); });
    if (!error) return;
    if (const auto verdict = SSL_get_verify_result(handle); verdict != X509_V_OK) {
      Fail(ErrorKind::kRefused,
           "the TLS certificate of {} is not accepted: {}; check millrace.mq.trustStore and the "
           "host name",
           host, X509_verify_cert_error_string(verdict));
    }
    Fail(ErrorKind::kUnavailable, "the TLS handshake with {} failed: {}", host, error.message());
  }

  void StartTransfers(auto& stream) {
    if (!std::exchange(is_reading, true)) {
      stream.async_read_some(asio::buffer(input), [this](const error_code& error, size_t size) {
        is_reading = false;
        received = size;
        read_error = error;
      });
    }
    if (!writing.empty() || queued.empty()) return;
    writing.swap(queued);
    // After a failed write, no other starts. The read reports the failure, once it has delivered
    // what the broker sent last, which may be the reason.
    asio::async_write(stream, asio::buffer(writing), [this](const error_code& error, size_t) {
      if (!error) writing.clear();
    });
  }

  asio::io_context io{1};
  tcp::socket socket{io};
  std::optional<asio::ssl::context> context;
  std::optional<asio::ssl::stream<tcp::socket&>> tls;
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
  error_code error;
  const auto endpoints = net::Resolve(settings.host, settings.port, stop, error);
  if (!error) {
    error = state_->Await(on_wait,
                          [&](auto done) { asio::async_connect(state_->socket, endpoints, done); });
  }
  if (!error) state_->socket.set_option(tcp::no_delay(true), error);
  if (error) {
    Fail(ErrorKind::kUnavailable, "cannot connect to RabbitMQ at {}:{}: {}", settings.host,
         settings.port, error.message());
  }
  if (settings.tls.mode != net::TlsMode::kDisabled) state_->StartTls(settings, on_wait);
}

Link::~Link() = default;

void Link::Queue(std::string_view bytes) { state_->queued += bytes; }

size_t Link::queued_bytes() const { return state_->queued.size(); }

std::string_view Link::Exchange(std::chrono::milliseconds wait) {
  State& state = *state_;
  if (state.tls) {
    state.StartTransfers(*state.tls);
  } else {
    state.StartTransfers(state.socket);
  }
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
