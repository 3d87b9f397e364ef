#pragma once

#include <functional>
#include <optional>
#include <utility>  // Asio 1.74 needs it first.

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>

#include "net/socket.h"

namespace millrace::net {

// Transport is the Asio side of a client's TCP connection, with optional TLS. Socket and RabbitMQ's
// Link each derive their state from it, and decide how to wait. It is for one thread at a time, and
// passes on what Await throws.
struct Transport {
  using Done = std::function<void(const boost::system::error_code&)>;

  virtual ~Transport() = default;

  // Runs `io` until the operation that `start` begins is done, and returns its error.
  virtual boost::system::error_code Await(const std::function<void(Done)>& start) = 0;

  // If `stop` is requested during the name lookup, it throws kCancelled.
  boost::system::error_code Connect(const std::string& host, uint16_t port,
                                    const std::stop_token& stop);
  // Throws kInvalid for bad settings, and otherwise as Socket::StartTls does. `trust_setting` is
  // what the user is told to check if the certificate is not accepted.
  void StartTls(const TlsSettings& settings, const std::string& host,
                std::string_view trust_setting);

  void StartRead(boost::asio::mutable_buffer buffer, const auto& done) {
    if (tls) return tls->async_read_some(buffer, done);
    socket.async_read_some(buffer, done);
  }
  void StartWrite(std::string_view bytes, const auto& done) {
    if (tls) return boost::asio::async_write(*tls, boost::asio::buffer(bytes), done);
    boost::asio::async_write(socket, boost::asio::buffer(bytes), done);
  }

  boost::asio::io_context io{1};
  boost::asio::ip::tcp::socket socket{io};
  std::optional<boost::asio::ssl::context> context;
  std::optional<boost::asio::ssl::stream<boost::asio::ip::tcp::socket&>> tls;
};

}  // namespace millrace::net
