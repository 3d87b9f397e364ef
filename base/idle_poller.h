#pragma once

#include <functional>
#include <list>

#include "base/clock.h"
#include "base/threads.h"
#include "base/wakeup.h"

namespace millrace {

// IdlePoller is one thread that checks whether many sleeping threads have work. Waking a thread
// costs far more than that check, and a node may have thousands. Any thread may call.
class IdlePoller {
 public:
  static constexpr Clock::Duration kLongestWait = std::chrono::hours(24);

  // The first call starts the thread, or throws kUnavailable.
  static IdlePoller& OfProcess();

  // Sleeps until `has_work` holds or throws at the end of a period, and then returns true. It runs
  // on the poller's thread, and must wait for no server. The sleep also ends when `wakeup` is
  // notified, `stop` is requested or `longest` has passed.
  bool Sleep(const std::stop_token& stop, Wakeup& wakeup, Clock::Duration period,
             std::function<bool()> has_work, Clock::Duration longest = kLongestWait);

 private:
  struct Sleeper {
    Wakeup* wakeup;
    Clock::Duration period;
    std::function<bool()> has_work;
    Clock::TimePoint due;
    bool found_work = false;
  };

  Clock::Duration Poll();  // Returns the time until the next.

  Mutex mutex_;
  std::list<Sleeper> sleepers_ GUARDED_BY(mutex_);
  Clock::TimePoint next_poll_ GUARDED_BY(mutex_) = Clock::TimePoint::max();
  Wakeup replan_;
  std::jthread thread_ = StartThread([this](const std::stop_token& stop) {
    while (replan_.WaitFor(stop, Poll())) {
    }
  });
};

}  // namespace millrace
