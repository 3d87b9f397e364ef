#pragma once

#include "base/text.h"

namespace millrace::net {

inline std::string_view WithoutBrackets(std::string_view host) {
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

// Address names a server by its host and port.
struct Address {
  // Reads "host", "host:port" or "[IPv6]:port". Gives nothing for an empty host or a bad port.
  static std::optional<Address> Parse(std::string_view text, uint16_t default_port) {
    const size_t colon = text.ends_with(']') ? text.npos : text.rfind(':');
    const std::string_view name = WithoutBrackets(text.substr(0, colon));
    const uint16_t number =
        colon == text.npos ? default_port : NumberOrZero<uint16_t>(text.substr(colon + 1));
    if (name.empty() || number == 0) return std::nullopt;
    return Address{std::string(name), number};
  }

  std::string text() const {
    return (host.find(':') == host.npos ? host : "[" + host + "]") + ":" + std::to_string(port);
  }

  std::string host;
  uint16_t port;
};

}  // namespace millrace::net
