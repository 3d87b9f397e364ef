#include "base/idle_poller.h"

namespace millrace {
namespace {

// Equal periods end together, so that one poll serves all.
Clock::TimePoint EndOf(Clock::Duration period, Clock::TimePoint now) {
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

bool IdlePoller::Sleep(const std::stop_token& stop, Wakeup& wakeup, Clock::Duration period,
                       std::function<bool()> has_work, Clock::Duration longest) {
  MutexLock lock(mutex_);
  const auto sleeper = sleepers_.insert(
      sleepers_.end(), {&wakeup, period, std::move(has_work), EndOf(period, Clock::Real().Now())});
  if (sleeper->due < next_poll_) replan_.Notify();
  lock.unlock();
  wakeup.WaitFor(stop, longest);
  lock.lock();
  const bool found_work = sleeper->found_work;
  sleepers_.erase(sleeper);
  return found_work;
}

Clock::Duration IdlePoller::Poll() {
  const MutexLock lock(mutex_);
  const Clock::TimePoint now = Clock::Real().Now();
  next_poll_ = now + kLongestWait;
  for (Sleeper& sleeper : sleepers_) {
    if (sleeper.due <= now) {
      sleeper.due = EndOf(sleeper.period, now);
      sleeper.found_work |= HoldsOrThrows(sleeper.has_work);
      if (sleeper.found_work) sleeper.wakeup->Notify();
    }
    next_poll_ = std::min(next_poll_, sleeper.due);
  }
  return next_poll_ - Clock::Real().Now();
}

}  // namespace millrace
