#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <boost/asio/ip/tcp.hpp>

namespace millrace::net {

// Resolve returns the addresses of a host. If that fails, it returns none and sets `error`. It
// throws kCancelled as soon as `stop` is requested.
std::vector<boost::asio::ip::tcp::endpoint> Resolve(const std::string& host, uint16_t port,
                                                    const std::stop_token& stop,
                                                    boost::system::error_code& error);

}  // namespace millrace::net
