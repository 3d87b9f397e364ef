#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>

namespace millrace::tcp {

// LogThrottle lets a few lines a minute into the log, so that no client can flood it. TcpServer
// owns several, and uses them only on its socket thread.
class LogThrottle {
 public:
  static constexpr size_t kLinesPerWindow = 10;
  static constexpr std::chrono::minutes kWindow{1};

  // Returns nothing if this line must be dropped, or else how many were dropped just before it.
  std::optional<size_t> Admit(std::chrono::steady_clock::time_point now) {
    if (now >= window_end_) {
      window_end_ = now + kWindow;
      written_ = 0;
    }
    if (written_ == kLinesPerWindow) {
      ++held_back_;
      return std::nullopt;
    }
    ++written_;
    return std::exchange(held_back_, 0);
  }

 private:
  std::chrono::steady_clock::time_point window_end_;
  size_t written_ = 0;
  size_t held_back_ = 0;
};

}  // namespace millrace::tcp
