#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/error.h"
#include "net/tls_settings.h"

namespace millrace::net {

// A TLS handshake that the server broke off, or that found nothing in common. It is kUnavailable.
class HandshakeError : public Error {
 public:
  explicit HandshakeError(const std::string& message) : Error(ErrorKind::kUnavailable, message) {}
};

// A TCP connection for one thread, whose calls block up to a deadline. They throw kUnavailable,
// or kCancelled as soon as `stop` is requested.
class Socket {
 public:
  Socket(const std::string& host, uint16_t port, std::stop_token stop);
  ~Socket();

  // Throws kRefused if the certificate does not pass the checks of the mode, and
  // HandshakeError for any other failure but silence.
  void StartTls(const TlsSettings& tls, const std::string& host);
  size_t ReadSome(char* out, size_t size, std::chrono::milliseconds timeout);
  // Gives 0, and stays usable, if nothing comes in that time or before `nudge` is requested.
  size_t TryReadSome(char* out, size_t size, std::chrono::milliseconds wait,
                     const std::stop_token& nudge = {});
  void Write(std::string_view bytes);
  void Close();

  std::string peer_address() const;
  // The SHA-1 of the server's certificate, in hex; empty without TLS.
  std::string peer_fingerprint() const;

  static constexpr std::chrono::seconds kTimeout{10};  // Of all but ReadSome.

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::net
