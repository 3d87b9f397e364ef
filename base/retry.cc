#include "base/retry.h"

#include <spdlog/spdlog.h>

namespace millrace {

void Retry::Report(ErrorKind kind, const std::string& message) {
  constexpr std::chrono::minutes kReminderPeriod{5};
  kind_ = kind;
  const Clock::TimePoint now = Clock::Real().Now();
  std::erase_if(logged_at_, [&](const auto& old) { return now - old.second > kReminderPeriod; });
  if (!logged_at_.emplace(message, now).second) return;
  spdlog::log(kind == ErrorKind::kUnavailable ? spdlog::level::warn : spdlog::level::err, message);
}

Clock::Duration Retry::NextDelay(Clock::Duration work) {
  constexpr Clock::Duration kUsualLimit = std::chrono::seconds(2);
  // An attempt that is refused may have scanned the binlog, so it may rest for ten times as long.
  const Clock::Duration limit =
      kind_ == ErrorKind::kUnavailable ? kUsualLimit : std::max(kUsualLimit, 10 * work);
  return std::min<Clock::Duration>(backoff_.Next(), limit);
}

bool Retry::Wait(const std::stop_token& stop) {
  const bool goes_on = hurry_.WaitFor(stop, NextDelay(Clock::Real().Now() - woken_at_));
  woken_at_ = Clock::Real().Now();
  return goes_on;
}

void Retry::Succeed() {
  backoff_.Reset();
  logged_at_.clear();
}

}  // namespace millrace
