#include "net/listen.h"

#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>

#include "base/error.h"

namespace millrace::net {

namespace asio = boost::asio;

ListeningSocket Listen(const std::string& address, uint16_t port, std::string_view settings) try {
  using Endpoint = asio::ip::tcp::endpoint;
  asio::io_context io;
  asio::ip::tcp::acceptor acceptor(io);
  Endpoint endpoint(asio::ip::tcp::v6(), port);
  if (address.empty()) {
    boost::system::error_code no_ipv6;
    acceptor.open(endpoint.protocol(), no_ipv6);
    if (no_ipv6) {
      endpoint = Endpoint(asio::ip::tcp::v4(), port);
    } else {
      acceptor.set_option(asio::ip::v6_only(false));
    }
  } else {
    // Prefer the name's IPv4 address, because that is the one that Java clients try.
    using Resolver = asio::ip::tcp::resolver;
    const auto found = Resolver(io).resolve(address, std::to_string(port), Resolver::passive);
    const auto v4 = std::find_if(found.begin(), found.end(), [](const auto& entry) {
      return entry.endpoint().address().is_v4();
    });
    endpoint = (v4 != found.end() ? v4 : found.begin())->endpoint();
  }
  if (!acceptor.is_open()) acceptor.open(endpoint.protocol());
  acceptor.set_option(asio::socket_base::reuse_address(true));
  acceptor.bind(endpoint);
  acceptor.listen();
  endpoint = acceptor.local_endpoint();
  return {FileDescriptor(acceptor.release()), endpoint.port(), endpoint.address().is_v6()};
} catch (const boost::system::system_error& error) {
  Fail(ErrorKind::kUnavailable,
       "cannot listen on {} port {}: {}; check {}, and whether another server is running",
       address.empty() ? "every interface," : address, port, error.code().message(), settings);
}

}  // namespace millrace::net
