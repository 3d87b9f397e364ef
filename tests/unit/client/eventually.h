#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace millrace::client {

inline constexpr std::chrono::seconds kPatience{30};  // Only a failing test waits this long.

[[nodiscard]] inline bool Eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

}  // namespace millrace::client
