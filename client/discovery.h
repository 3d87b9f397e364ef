#pragma once

#include <memory>

#include "client/options.h"

namespace millrace::client {

// Says which server to consume from, and when to stop doing so. For one thread.
class Discovery {
 public:
  struct Choice {
    std::string server;
    std::stop_token revoked;  // Another server leads, or another instance may be consuming.
  };

  // `options` must outlive it.
  static std::unique_ptr<Discovery> For(const Options& options);
  virtual ~Discovery() = default;

  // Throws kUnavailable, with the reason, while there is none.
  virtual Choice Choose() = 0;
  // Between two attempts. It ends early if there is news; false if `stop` was requested.
  virtual bool Pause(const std::stop_token& stop, std::chrono::milliseconds time) = 0;
};

}  // namespace millrace::client
