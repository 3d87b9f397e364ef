#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace millrace::coordinator {

// Ensemble says how to reach ZooKeeper.
struct Ensemble {
  std::string hosts;   // host:port,host:port
  std::string chroot;  // Empty, or a path.
  std::chrono::milliseconds session_timeout{6000};
  std::string user;  // For digest authentication; without it, new nodes are open to all.
  std::string password;
  bool is_private = false;  // Others may not even read.

  // Reads the form of canal.zkServers: hosts between commas or semicolons, and perhaps a chroot.
  // Throws kInvalid.
  static Ensemble Parse(std::string_view text);
};

}  // namespace millrace::coordinator
