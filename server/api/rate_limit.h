#pragma once

#include <algorithm>
#include <chrono>

#include "base/mutex.h"

namespace millrace::api {

// RateLimit admits events at a steady rate, with bursts. Any thread may call it.
class RateLimit {
 public:
  using Clock = std::chrono::steady_clock;

  RateLimit(int per_second, int burst)
      : step_(Clock::duration(std::chrono::seconds(1)) / per_second), burst_(burst) {}

  bool Admits(Clock::time_point now) {
    const MutexLock lock(mutex_);
    const Clock::time_point next = std::max(paid_until_, now) + step_;
    if (next > now + burst_ * step_) return false;
    paid_until_ = next;
    return true;
  }

 private:
  const Clock::duration step_;
  const int burst_;
  Mutex mutex_;
  Clock::time_point paid_until_ GUARDED_BY(mutex_);
};

}  // namespace millrace::api
