#include "net/listener.h"

#include <boost/asio/post.hpp>

#include "base/threads.h"

namespace millrace::net {

using boost::asio::ip::tcp;
using boost::system::error_code;

Listener::Listener(boost::asio::io_context& io, const ListeningSocket& socket, Callbacks callbacks)
    : callbacks_(std::move(callbacks)),
      port_(socket.port),
      acceptor_(io, socket.is_ipv6 ? tcp::v6() : tcp::v4(), ::dup(socket.file.get())),
      pause_(io) {
  Accept();
  thread_ = StartThread([&io] { io.run(); });
}

Listener::~Listener() {
  boost::asio::post(acceptor_.get_executor(), [this] {
    error_code ignored;
    acceptor_.close(ignored);
    pause_.cancel();
    callbacks_.close_connections();
  });
  thread_.join();
}

void Listener::Accept() {
  acceptor_.async_accept(peer_, [this](const error_code& error, tcp::socket socket) {
    if (!acceptor_.is_open()) return;
    try {
      if (error) throw boost::system::system_error(error);
      callbacks_.admit(std::move(socket), peer_);
      Accept();
    } catch (const std::exception& failure) {
      callbacks_.warn(failure.what());
      // If the process is out of descriptors, an immediate retry would fail too.
      pause_.expires_after(std::chrono::milliseconds(100));
      pause_.async_wait([this](const error_code&) { Accept(); });
    }
  });
}

}  // namespace millrace::net
