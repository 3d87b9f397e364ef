#pragma once

#include <functional>
#include <string_view>
#include <thread>
#include <utility>  // Asio 1.74 needs it first.

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "net/listen.h"

namespace millrace::net {

// Listener accepts a port's connections, and runs `io` on a thread of its own, the socket thread.
// A server owns it as its last member, because the callbacks, which run on that thread, can begin
// at once. If an accept fails or `admit` throws, it calls `warn` and tries again after a pause.
class Listener {
 public:
  struct Callbacks {
    std::function<void(boost::asio::ip::tcp::socket, const boost::asio::ip::tcp::endpoint&)> admit;
    std::function<void()> close_connections;
    std::function<void(std::string_view)> warn = [](std::string_view) {};
  };

  // Throws kUnavailable if the thread cannot start.
  Listener(boost::asio::io_context& io, const ListeningSocket& socket, Callbacks callbacks);
  // Closes the port, calls `close_connections`, and waits until `io` has no work left.
  ~Listener();

  uint16_t port() const { return port_; }

 private:
  void Accept();

  const Callbacks callbacks_;
  const uint16_t port_;
  boost::asio::ip::tcp::acceptor acceptor_;
  boost::asio::ip::tcp::endpoint peer_;
  boost::asio::steady_timer pause_;
  std::jthread thread_;
};

}  // namespace millrace::net
