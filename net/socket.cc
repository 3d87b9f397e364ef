#include "net/socket.h"

#include <optional>
#include <utility>

#include "base/text.h"
#include "net/transport.h"

namespace millrace::net {

namespace asio = boost::asio;

using boost::system::error_code;

namespace {

constexpr ErrorType kUnreachable{ErrorKind::kUnavailable, Cause::kSourceUnreachable};

void FailIfLost(const error_code& error) {
  if (error) Fail(kUnreachable, "lost the connection: {}", error.message());
}

}  // namespace

struct Socket::State : Transport {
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
      start([this, &result](const error_code& error, size_t size = 0) {
        result = error;
        transferred = size;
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

  error_code Await(const std::function<void(Done)>& start) override { return Run(kTimeout, start); }

  std::string peer_address;
  size_t transferred = 0;
  error_code ignored;
  std::stop_token stop;
  std::stop_callback<Interrupt> on_stop;
};

Socket::Socket(const std::string& host, uint16_t port, std::stop_token stop)
    : state_(std::make_unique<State>(std::move(stop))) {
  error_code error = state_->Connect(host, port, state_->stop);
  if (!error) state_->peer_address = state_->socket.remote_endpoint(error).address().to_string();
  if (error) Fail(kUnreachable, "cannot connect to {}:{}: {}", host, port, error.message());
}

Socket::~Socket() = default;

void Socket::StartTls(const TlsSettings& tls, const std::string& host) {
  state_->StartTls(tls, host, "the trusted certificates");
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
  FailIfLost(state_->Run(kTimeout, [&](auto done) { state_->StartWrite(bytes, done); }));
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
