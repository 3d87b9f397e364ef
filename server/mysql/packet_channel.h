#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "net/socket.h"

namespace millrace::mysql {

using net::Socket;

// MySQL's packets over a socket. It waits for the socket once per buffer, not once per packet.
class PacketChannel {
 public:
  PacketChannel(const std::string& host, uint16_t port, std::stop_token stop);

  Socket& socket() { return socket_; }
  void set_timeout(std::chrono::milliseconds timeout) { timeout_ = timeout; }

  // The next message, never empty, and valid until the next Read. Parts of 16 MB are joined. An
  // error packet throws ServerError.
  std::string_view Read();
  bool HasBufferedPacket() const;
  // False if nothing has come within `wait`, or by `nudge`. The timeout counts across calls.
  bool WaitForBytes(std::chrono::milliseconds wait, const std::stop_token& nudge);
  bool HasBufferedBytes() const { return end_ > begin_; }

  // A command starts a new exchange; a reply goes on with the present one.
  void SendCommand(std::string_view payload);
  void Reply(std::string_view payload);
  // Says goodbye, so that the server does not count an aborted connection.
  void Quit() { SendCommand("\x01"); }

 private:
  size_t ReadHeader();
  std::string_view ReadLarge(size_t size);
  void Fill(size_t size);

  Socket socket_;
  std::chrono::milliseconds timeout_ = Socket::kTimeout;
  std::optional<std::chrono::steady_clock::time_point> silent_since_;
  uint8_t sequence_ = 0;
  size_t capacity_;
  std::unique_ptr<char[]> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  std::string large_;
};

}  // namespace millrace::mysql
