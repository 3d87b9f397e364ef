#pragma once

#include <condition_variable>
#include <stop_token>

#include "base/clock.h"
#include "base/mutex.h"

namespace millrace::stream {

// Activity tells whether a consumer has sent a request within the idle time. Its Consumer owns it,
// and any thread may call.
class Activity {
 public:
  Activity(const Clock& clock, Clock::Duration idle_time, bool active)
      : clock_(clock),
        idle_time_(idle_time),
        until_(active ? clock.Now() + idle_time : Clock::TimePoint()) {}

  void Touch() {
    {
      const MutexLock lock(mutex_);
      until_ = clock_.Now() + idle_time_;
    }
    touched_.notify_all();
  }

  bool active() const {
    const MutexLock lock(mutex_);
    return clock_.Now() < until_;
  }

  // Returns false if `stop` was requested.
  bool WaitUntilActive(const std::stop_token& stop) {
    MutexLock lock(mutex_);
    touched_.wait(lock, stop, [this]() REQUIRES(mutex_) { return clock_.Now() < until_; });
    return !stop.stop_requested();
  }

 private:
  const Clock& clock_;
  const Clock::Duration idle_time_;
  mutable Mutex mutex_;
  std::condition_variable_any touched_;
  Clock::TimePoint until_ GUARDED_BY(mutex_);
};

}  // namespace millrace::stream
