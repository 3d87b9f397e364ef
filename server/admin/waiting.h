#pragma once

#include <chrono>
#include <stop_token>

#include "base/wakeup.h"

namespace millrace::admin {

// Asks `holds` until it says yes, at first often. False if `patience` runs out, or at `stop`.
bool WaitUntil(std::chrono::milliseconds patience, const auto& holds,
               const std::stop_token& stop = {}) {
  constexpr std::chrono::milliseconds kLongestPause{100};
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (std::chrono::milliseconds pause{2}; !holds();
       pause = std::min(pause + pause / 2, kLongestPause)) {
    if (std::chrono::steady_clock::now() >= deadline || !SleepFor(stop, pause)) return false;
  }
  return true;
}

}  // namespace millrace::admin
