#pragma once

#include <cstdint>
#include <string>

#include "base/files.h"

namespace millrace::net {

// ListeningSocket is an open port. Connections queue on it until a Listener accepts them.
struct ListeningSocket {
  FileDescriptor file;
  uint16_t port;  // The one that the system chose, if 0 was asked for.
  bool is_ipv6;
};

// An empty address means every interface. Throws kUnavailable, with advice to check `settings`.
ListeningSocket Listen(const std::string& address, uint16_t port, std::string_view settings);

}  // namespace millrace::net
