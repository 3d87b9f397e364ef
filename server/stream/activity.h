#pragma once

#include <chrono>
#include <condition_variable>
#include <stop_token>

#include "base/mutex.h"

namespace millrace::stream {

// Whether a consumer has sent a request lately. Any thread may call.
class Activity {
 public:
  Activity(std::chrono::milliseconds idle_time, bool active)
      : idle_time_(idle_time), until_(active ? Clock::now() + idle_time : Clock::time_point()) {}

  void Touch() {
    {
      const MutexLock lock(mutex_);
      until_ = Clock::now() + idle_time_;
    }
    touched_.notify_all();
  }

  bool active() const {
    const MutexLock lock(mutex_);
    return Clock::now() < until_;
  }

  // False if `stop` was requested.
  bool WaitUntilActive(const std::stop_token& stop) {
    MutexLock lock(mutex_);
    touched_.wait(lock, stop, [this]() REQUIRES(mutex_) { return Clock::now() < until_; });
    return !stop.stop_requested();
  }

 private:
  using Clock = std::chrono::steady_clock;

  const std::chrono::milliseconds idle_time_;
  mutable Mutex mutex_;
  std::condition_variable_any touched_;
  Clock::time_point until_ GUARDED_BY(mutex_);
};

}  // namespace millrace::stream
