#pragma once

#include <chrono>
#include <exception>
#include <map>
#include <stop_token>
#include <string>

#include "base/error.h"
#include "base/wakeup.h"

namespace millrace {

// Spaces the attempts at one task, and keeps a repeated failure from flooding the log.
class Retry {
 public:
  // Logs `message` if it is news or was last logged a while ago, as an error unless the failure is
  // kUnavailable.
  void Report(ErrorKind kind, const std::string& message);
  // Twice as long each time, up to a limit. False if `stop` was requested.
  bool Wait(const std::stop_token& stop);
  void Succeed();
  // Ends the present or the next wait. Unlike the rest, any thread may call it.
  void Hurry() { hurry_.Notify(); }

 private:
  static constexpr std::chrono::milliseconds kFirstDelay{100};

  std::chrono::milliseconds delay_ = kFirstDelay;
  ErrorKind kind_ = ErrorKind::kUnavailable;
  std::map<std::string, std::chrono::steady_clock::time_point> logged_at_;
  std::chrono::steady_clock::time_point woken_at_;
  Wakeup hurry_;
};

}  // namespace millrace
