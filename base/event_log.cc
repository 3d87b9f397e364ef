#include "base/event_log.h"

#include <algorithm>

namespace millrace {

EventLog& EventLog::OfProcess() {
  static EventLog log;
  return log;
}

void EventLog::Add(Event event) {
  constexpr ptrdiff_t kMostOfAKind = 50;
  constexpr size_t kMostTextBytes = 500;
  const MutexLock lock(mutex_);
  if (!event.identity.empty() && std::ranges::any_of(events_, [&event](const Event& each) {
        return each.identity == event.identity && each.destination == event.destination;
      })) {
    return;
  }
  if (event.text.size() > kMostTextBytes) event.text = event.text.substr(0, kMostTextBytes) + "...";
  if (std::ranges::count(events_, event.kind, &Event::kind) >= kMostOfAKind) {
    events_.erase(
        std::ranges::find(events_.rbegin(), events_.rend(), event.kind, &Event::kind).base() - 1);
  }
  events_.push_front(std::move(event));
}

std::deque<EventLog::Event> EventLog::events() const {
  const MutexLock lock(mutex_);
  return events_;
}

}  // namespace millrace
