#pragma once

#include <functional>
#include <list>
#include <thread>

#include "base/mutex.h"
#include "base/threads.h"
#include "base/wakeup.h"

namespace millrace {

// One thread that looks for the work of many sleeping ones. Waking a thread costs far more than
// finding that it has nothing to do, and a node may have thousands.
class IdlePoller {
 public:
  using Clock = std::chrono::steady_clock;

  static IdlePoller& OfProcess();  // The first call that succeeds starts the thread.

  // Sleeps until `wakeup` is notified, or `has_work` holds at the end of a period. That runs on the
  // lookout's thread and must wait for no server; if it throws, it holds. False if `stop` was
  // requested.
  bool Sleep(const std::stop_token& stop, Wakeup& wakeup, Clock::duration period,
             std::function<bool()> has_work);

 private:
  struct Sleeper {
    Wakeup* wakeup;
    Clock::duration period;
    std::function<bool()> has_work;
    Clock::time_point due;
  };

  static constexpr std::chrono::hours kLongestWait{24};

  Clock::time_point Look();  // Returns the time of the next.

  Mutex mutex_;
  std::list<Sleeper> sleepers_ GUARDED_BY(mutex_);
  Clock::time_point next_look_ GUARDED_BY(mutex_) = Clock::time_point::max();
  Wakeup replan_;
  std::jthread thread_ = StartThread([this](const std::stop_token& stop) {
    while (replan_.WaitFor(stop, std::min<Clock::duration>(Look() - Clock::now(), kLongestWait))) {
    }
  });
};

}  // namespace millrace
