#include "base/idle_poller.h"

namespace millrace {
namespace {

using Clock = IdlePoller::Clock;

// Equal periods end together, so that one look serves all.
Clock::time_point EndOf(Clock::duration period, Clock::time_point now) {
  return now + (period - now.time_since_epoch() % period);
}

bool HoldsOrThrows(const std::function<bool()>& condition) try {
  return condition();
} catch (const std::exception&) {
  return true;
}

}  // namespace

IdlePoller& IdlePoller::OfProcess() {
  static IdlePoller poller;
  return poller;
}

bool IdlePoller::Sleep(const std::stop_token& stop, Wakeup& wakeup, Clock::duration period,
                       std::function<bool()> has_work) {
  MutexLock lock(mutex_);
  const auto sleeper = sleepers_.insert(
      sleepers_.end(), {&wakeup, period, std::move(has_work), EndOf(period, Clock::now())});
  if (sleeper->due < next_look_) replan_.Notify();
  lock.unlock();
  const bool goes_on = wakeup.WaitFor(stop, kLongestWait);
  lock.lock();
  sleepers_.erase(sleeper);
  return goes_on;
}

Clock::time_point IdlePoller::Look() {
  const MutexLock lock(mutex_);
  const Clock::time_point now = Clock::now();
  next_look_ = Clock::time_point::max();
  for (Sleeper& sleeper : sleepers_) {
    if (sleeper.due <= now) {
      sleeper.due = EndOf(sleeper.period, now);
      if (HoldsOrThrows(sleeper.has_work)) sleeper.wakeup->Notify();
    }
    next_look_ = std::min(next_look_, sleeper.due);
  }
  return next_look_;
}

}  // namespace millrace
