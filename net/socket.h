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

// HandshakeError means that the server broke off a TLS handshake, or shares no version or cipher.
class HandshakeError : public Error {
 public:
  explicit HandshakeError(const std::string& message) : Error(ErrorKind::kUnavailable, message) {}
};

// Socket is a client's TCP connection, with optional TLS. Its owner uses it from one thread at a
// time. Calls block up to a deadline. They throw kUnavailable, or kCancelled as soon as `stop` is
// requested.
class Socket {
 public:
  Socket(const std::string& host, uint16_t port, std::stop_token stop);
  ~Socket();

  // Throws kRefused if the certificate fails the checks of `tls.mode`, and HandshakeError for any
  // other failure of the handshake except a timeout.
  void StartTls(const TlsSettings& tls, const std::string& host);
  size_t ReadSome(char* out, size_t size, std::chrono::milliseconds timeout);
  // Returns 0, and stays usable, if `wait` passes or `nudge` is requested before anything arrives.
  size_t TryReadSome(char* out, size_t size, std::chrono::milliseconds wait,
                     const std::stop_token& nudge = {});
  void Write(std::string_view bytes);
  void Close();

  std::string peer_address() const;
  // The SHA-1 of the server's certificate, in hex; empty without TLS.
  std::string peer_fingerprint() const;

  static constexpr std::chrono::seconds kTimeout{10};  // For connecting, StartTls and Write.

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::net
