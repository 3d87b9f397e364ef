#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "net/socket.h"

namespace millrace::mysql {

// PacketChannel sends and receives the messages of MySQL's protocol, and reads many packets with
// one call to the socket. LogIn opens it, usually for a RowSession, and one thread at a time may
// call it. An error packet throws ServerError, a broken or silent peer kUnavailable, malformed
// bytes kCorrupt, and a stop kCancelled.
class PacketChannel {
 public:
  PacketChannel(const std::string& host, uint16_t port, std::stop_token stop);

  net::Socket& socket() { return socket_; }
  void set_timeout(std::chrono::milliseconds timeout) { timeout_ = timeout; }

  // Returns the next message, which is never empty and is valid until the next Read or
  // WaitForBytes. A message that spans several packets of 16 MB comes joined.
  std::string_view Read();
  bool HasBufferedPacket() const;
  // Returns false if nothing comes within `wait`, or before `nudge` is requested. Silence adds up
  // across calls, and throws kUnavailable when it reaches the timeout.
  bool WaitForBytes(std::chrono::milliseconds wait, const std::stop_token& nudge);
  bool HasBufferedBytes() const { return end_ > begin_; }

  // A command starts a new exchange, and a reply continues the current one.
  void SendCommand(std::string_view payload);
  void Reply(std::string_view payload);
  // Says goodbye, so that the server does not count an aborted connection.
  void Quit() { SendCommand("\x01"); }

 private:
  size_t ReadHeader();
  std::string_view ReadLarge(size_t size);
  void Fill(size_t size);

  net::Socket socket_;
  std::chrono::milliseconds timeout_ = net::Socket::kTimeout;
  std::optional<std::chrono::steady_clock::time_point> silent_since_;
  uint8_t sequence_ = 0;
  size_t capacity_;
  std::unique_ptr<char[]> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  std::string large_;
};

}  // namespace millrace::mysql
