#include "net/socket.h"

#include <optional>
#include <utility>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>

#include "base/error.h"
#include "base/text.h"
#include "net/resolve.h"
#include "net/tls_client.h"

namespace millrace::net {

namespace asio = boost::asio;

using asio::ip::tcp;
using boost::system::error_code;

namespace {

constexpr ErrorType kUnreachable{ErrorKind::kUnavailable, Cause::kSourceUnreachable};

void FailIfLost(const error_code& error) {
  if (error) Fail(kUnreachable, "lost the connection: {}", error.message());
}

}  // namespace

struct Socket::State {
  struct Interrupt {
    asio::io_context* io;
    void operator()() const { io->stop(); }
  };

  explicit State(std::stop_token token) : stop(std::move(token)), on_stop(stop, Interrupt{&io}) {}

  // Runs the operation that `start` begins, and returns its error.
  template <typename Start>
  error_code Run(std::chrono::milliseconds timeout, const Start& start) {
    std::optional<error_code> result;
    io.restart();
    if (!stop.stop_requested()) {
      start([this, &result](const error_code& error, const auto&... size) {
        result = error;
        if constexpr ((std::is_same_v<decltype(size), const size_t&> || ...)) {
          transferred = (size, ...);
        }
      });
      io.run_for(timeout);
      if (result) return *result;
      // Abort the operation and run its handler now, while `result` still exists.
      socket.close(ignored);
      while (!result) {
        io.restart();
        io.run();
      }
    }
    if (stop.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
    Fail(kUnreachable, "the server was silent for {} ms", timeout.count());
  }

  template <typename Done>
  void StartRead(asio::mutable_buffer buffer, const Done& done) {
    if (tls) return tls->async_read_some(buffer, done);
    socket.async_read_some(buffer, done);
  }

  asio::io_context io{1};
  tcp::socket socket{io};
  std::optional<asio::ssl::context> context;
  std::optional<asio::ssl::stream<tcp::socket&>> tls;
  std::string peer_address;
  size_t transferred = 0;
  error_code ignored;
  std::stop_token stop;
  std::stop_callback<Interrupt> on_stop;
};

Socket::Socket(const std::string& host, uint16_t port, std::stop_token stop)
    : state_(std::make_unique<State>(std::move(stop))) {
  error_code error;
  const auto endpoints = Resolve(host, port, state_->stop, error);
  if (!error) {
    error = state_->Run(kTimeout,
                        [&](auto done) { asio::async_connect(state_->socket, endpoints, done); });
  }
  if (!error) state_->peer_address = state_->socket.remote_endpoint(error).address().to_string();
  if (!error) state_->socket.set_option(tcp::no_delay(true), error);
  if (error) Fail(kUnreachable, "cannot connect to {}:{}: {}", host, port, error.message());
}

Socket::~Socket() = default;

void Socket::StartTls(const TlsSettings& tls, const std::string& host) {
  auto& stream = state_->tls.emplace(state_->socket, state_->context.emplace(ClientContext(tls)));
  SSL* handle = stream.native_handle();
  NameServer(handle, tls, host);
  const error_code error = state_->Run(
      kTimeout, [&](auto done) { stream.async_handshake(asio::ssl::stream_base::client, done); });
  if (!error) return;
  if (const auto verdict = SSL_get_verify_result(handle);
      tls.mode >= TlsMode::kVerifyCa && verdict != X509_V_OK) {
    Fail(ErrorKind::kRefused,
         "the TLS certificate of {} is not accepted: {}; check the trusted certificates and the "
         "host name",
         host, X509_verify_cert_error_string(verdict));
  }
  throw HandshakeError(fmt::format("the TLS handshake with {} failed: {}", host, error.message()));
}

size_t Socket::ReadSome(char* out, size_t size, std::chrono::milliseconds timeout) {
  FailIfLost(state_->Run(timeout, [&](auto done) { state_->StartRead({out, size}, done); }));
  return state_->transferred;
}

size_t Socket::TryReadSome(char* out, size_t size, std::chrono::milliseconds wait,
                           const std::stop_token& nudge) {
  State& state = *state_;
  std::optional<error_code> result;
  size_t count = 0;
  const auto done = [&](const error_code& error, size_t read) {
    result = error;
    count = read;
  };
  state.io.restart();
  state.StartRead({out, size}, done);
  if (!state.stop.stop_requested()) {
    const std::stop_callback on_nudge(nudge, State::Interrupt{&state.io});
    state.io.run_for(wait);
  }
  while (!result) {
    state.socket.cancel(state.ignored);
    state.io.restart();
    state.io.run_one();
  }
  if (state.stop.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
  if (*result != asio::error::operation_aborted) FailIfLost(*result);
  return count;
}

void Socket::Write(std::string_view bytes) {
  const error_code error = state_->Run(kTimeout, [&](auto done) {
    if (state_->tls) return asio::async_write(*state_->tls, asio::buffer(bytes), done);
    asio::async_write(state_->socket, asio::buffer(bytes), done);
  });
  FailIfLost(error);
}

void Socket::Close() { state_->socket.close(state_->ignored); }

std::string Socket::peer_address() const { return state_->peer_address; }

std::string Socket::peer_fingerprint() const {
  if (!state_->tls) return {};
  const X509* certificate = SSL_get0_peer_certificate(state_->tls->native_handle());
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  auto* out = reinterpret_cast<unsigned char*>(digest.data());
  if (certificate == nullptr || X509_digest(certificate, EVP_sha1(), out, nullptr) != 1) {
    Fail(ErrorKind::kRefused, "the server has shown no TLS certificate");
  }
  return ToHex(digest);
}

}  // namespace millrace::net
