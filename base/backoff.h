#pragma once

#include <algorithm>
#include <chrono>

namespace millrace {

// Backoff is a series of delays that doubles up to a limit. It is a plain value, and does not wait.
class Backoff {
 public:
  using Duration = std::chrono::milliseconds;

  constexpr Backoff(Duration first, Duration longest) : first_(first), longest_(longest) {}

  // For a caller that keeps the count itself: the delay that follows `failures` earlier delays.
  constexpr Duration After(int failures) const {
    return std::min(longest_, first_ * (int64_t{1} << std::min(failures, kMostDoublings)));
  }

  Duration Next() {
    failures_ = std::min(failures_, kMostDoublings);
    return After(failures_++);
  }
  void Reset() { failures_ = 0; }
  bool is_reset() const { return failures_ == 0; }

 private:
  static constexpr int kMostDoublings = 30;

  Duration first_;
  Duration longest_;
  int failures_ = 0;
};

}  // namespace millrace
