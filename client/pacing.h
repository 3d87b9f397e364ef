#pragma once

#include <chrono>
#include <string>

namespace millrace::client {

// Pacing decides how long a consumer waits before it reconnects, and when it has recovered. The
// Consumer owns it, on the thread of Run. It is given the time, and never fails.
//
// A takeover is met with short pauses. If connections get answers and then fail in the same way,
// the pause doubles until one clearly outlasts the one before. If they fetch entries and finish
// none, the source must send those again, so the pause grows further, whatever the error is.
class Pacing {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Pacing(Clock::time_point now) : hopeful_at_(now) {}

  void OnNewLeader(Clock::time_point now) { hopeful_at_ = now; }
  // Call it for each answer to a get. True once for a connection, when it counts as working.
  bool OnAnswer(Clock::time_point now);
  // The present connection has finished a unit.
  void OnProgress();
  // Ends an attempt, answered or not. `has_unfinished`: what it has fetched must be sent again.
  void OnFailure(const std::string& problem, Clock::time_point now, bool has_unfinished = false);

  bool is_answered() const { return is_answered_; }  // In the present attempt.
  std::chrono::milliseconds Pause(Clock::time_point now) const;

 private:
  Clock::time_point hopeful_at_;  // When a server last answered, or a new one was named.
  Clock::time_point answered_at_;
  bool is_answered_ = false;
  bool is_working_ = false;
  bool has_progressed_ = false;
  bool failed_after_answer_ = false;
  // The rest describes the last connection that was answered.
  std::string problem_;
  Clock::duration trial_{};  // The next one has recovered if it lasts this long.
  bool was_stuck_ = false;   // It fetched entries, and finished none.
  int repeats_ = 0;
};

}  // namespace millrace::client
