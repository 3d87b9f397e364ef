#pragma once

#include <cstdint>
#include <string>

#include "base/files.h"

namespace millrace::net {

struct ListeningSocket {
  FileDescriptor file;
  uint16_t port;  // The one that the system chose, if 0 was asked for.
  bool is_ipv6;
};

// An empty address is every interface. Throws kUnavailable, which names the `settings` to check.
ListeningSocket Listen(const std::string& address, uint16_t port, std::string_view settings);

}  // namespace millrace::net
