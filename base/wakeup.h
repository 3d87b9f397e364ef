#pragma once

#include <chrono>
#include <condition_variable>
#include <stop_token>
#include <utility>

#include "base/mutex.h"

namespace millrace {

// Wakeup lets any thread end one other thread's wait. If that thread is not waiting, its next wait
// ends at once.
class Wakeup {
 public:
  void Notify() {
    const MutexLock lock(mutex_);
    notified_ = true;
    changed_.notify_all();
  }

  // Returns false if `stop` was requested.
  bool WaitFor(const std::stop_token& stop, std::chrono::nanoseconds time) {
    MutexLock lock(mutex_);
    changed_.wait_for(lock, stop, time,
                      [this]() REQUIRES(mutex_) { return std::exchange(notified_, false); });
    return !stop.stop_requested();
  }

  void Wait() {
    MutexLock lock(mutex_);
    while (!std::exchange(notified_, false)) changed_.wait(lock);
  }

 private:
  Mutex mutex_;
  std::condition_variable_any changed_;
  bool notified_ GUARDED_BY(mutex_) = false;
};

// Returns false if `stop` was requested first.
inline bool SleepFor(const std::stop_token& stop, std::chrono::nanoseconds time) {
  return Wakeup().WaitFor(stop, time);
}

}  // namespace millrace
