#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <boost/asio/ip/tcp.hpp>

namespace millrace::net {

// The addresses of a host; none if it fails, with the cause in `error`. Throws kCancelled as soon
// as `stop` is requested.
std::vector<boost::asio::ip::tcp::endpoint> Resolve(const std::string& host, uint16_t port,
                                                    const std::stop_token& stop,
                                                    boost::system::error_code& error);

}  // namespace millrace::net
