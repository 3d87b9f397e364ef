#pragma once

#include <chrono>
#include <thread>

namespace millrace {

// Clock tells the time that has passed. Code that is given a clock can be tested without waiting,
// by a subclass whose time the test moves. Any thread may call.
class Clock {
 public:
  using Duration = std::chrono::nanoseconds;
  using TimePoint = std::chrono::steady_clock::time_point;

  static Clock& Real() {
    static Clock clock;
    return clock;
  }
  virtual ~Clock() = default;

  virtual TimePoint Now() const { return std::chrono::steady_clock::now(); }
  virtual void Sleep(Duration time) { std::this_thread::sleep_for(time); }
};

}  // namespace millrace
