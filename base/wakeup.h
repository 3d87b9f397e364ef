#pragma once

#include <chrono>
#include <condition_variable>
#include <stop_token>
#include <utility>

#include "base/mutex.h"

namespace millrace {

// Ends one thread's present or next wait.
class Wakeup {
 public:
  void Notify() {
    const MutexLock lock(mutex_);
    notified_ = true;
    changed_.notify_all();
  }

  // False if `stop` was requested.
  bool WaitFor(const std::stop_token& stop, std::chrono::nanoseconds time) {
    MutexLock lock(mutex_);
    changed_.wait_for(lock, stop, time,
                      [this]() REQUIRES(mutex_) { return std::exchange(notified_, false); });
    return !stop.stop_requested();
  }

 private:
  Mutex mutex_;
  std::condition_variable_any changed_;
  bool notified_ GUARDED_BY(mutex_) = false;
};

// False if `stop` was requested first.
inline bool SleepFor(const std::stop_token& stop, std::chrono::nanoseconds time) {
  return Wakeup().WaitFor(stop, time);
}

}  // namespace millrace
