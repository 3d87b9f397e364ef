#pragma once

#include <memory>

#include "client/options.h"

namespace millrace::client {

// Discovery says which server to consume from, and when to stop doing so. Consumer::Run owns it,
// and only that thread calls it. With ZooKeeper, it watches from a thread of its own.
class Discovery {
 public:
  struct Choice {
    std::string server;
    std::stop_token revoked;  // Another server leads, or another instance may be consuming.
  };

  // `options` must outlive it.
  static std::unique_ptr<Discovery> For(const Options& options);
  virtual ~Discovery() = default;

  // Throws kUnavailable, with the reason, while there is no server to consume from.
  virtual Choice Choose() = 0;
  // Waits between two attempts, or until the choice changes. Returns false if `stop` was requested.
  virtual bool Pause(const std::stop_token& stop, std::chrono::milliseconds time) = 0;
};

}  // namespace millrace::client
