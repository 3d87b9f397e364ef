#pragma once

#include <ctime>
#include <deque>
#include <string>

#include "base/mutex.h"

namespace millrace {

// EventLog keeps the last DDL statements and failovers that this process has seen, for the status
// page. There is one for the process, and any thread may call.
class EventLog {
 public:
  struct Event {
    std::string destination;
    std::string kind;  // "ddl", "lead" or "source".
    std::string text;
    std::time_t time = std::time(nullptr);
    std::string identity;  // Each consumer reads the same DDL; it is kept once.
  };

  static EventLog& OfProcess();

  void Add(Event event);
  std::deque<Event> events() const;  // Newest first.

 private:
  mutable Mutex mutex_;
  std::deque<Event> events_ GUARDED_BY(mutex_);
};

}  // namespace millrace
