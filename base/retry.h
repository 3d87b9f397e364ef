#pragma once

#include <map>
#include <string>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/wakeup.h"

namespace millrace {

// Retry spaces the attempts at one task, and keeps a repeated failure from flooding the log. It is
// for the thread that makes the attempts, except that any thread may call Hurry.
class Retry {
 public:
  // Logs `message`, unless it was logged in the last five minutes. It is a warning if the failure
  // is kUnavailable, and otherwise an error.
  void Report(ErrorKind kind, const std::string& message);

  // The pause after the reported failure, whose attempt took `work`.
  Clock::Duration NextDelay(Clock::Duration work);
  // Waits for that long. Returns false if `stop` was requested.
  bool Wait(const std::stop_token& stop);
  void Succeed();

  void Hurry() { hurry_.Notify(); }  // Ends the present or the next Wait.

 private:
  Backoff backoff_{std::chrono::milliseconds(100), std::chrono::seconds(30)};
  ErrorKind kind_ = ErrorKind::kUnavailable;
  std::map<std::string, Clock::TimePoint> logged_at_;
  Clock::TimePoint woken_at_;
  Wakeup hurry_;
};

}  // namespace millrace
