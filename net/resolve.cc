#include "net/resolve.h"

#include "base/cancellable.h"

namespace millrace::net {

using boost::asio::ip::tcp;
using boost::system::error_code;

std::vector<tcp::endpoint> Resolve(const std::string& host, uint16_t port,
                                   const std::stop_token& stop, error_code& error) {
  const auto address = boost::asio::ip::make_address(host, error);
  if (!error) return {{address, port}};
  const auto [found, failure] = CallCancellable(stop, [host, port] {
    boost::asio::io_context io;
    error_code outcome;
    auto results = tcp::resolver(io).resolve(host, std::to_string(port), outcome);
    return std::pair(std::move(results), outcome);
  });
  error = failure;
  return {found.begin(), found.end()};
}

}  // namespace millrace::net
