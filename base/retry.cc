#include "base/retry.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace millrace {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kLongestDelay = 2s;
// An attempt that is refused may have scanned the binlog, and then gets a longer rest.
constexpr std::chrono::milliseconds kLongestRest = 30s;
constexpr int kRestPerWork = 10;
constexpr std::chrono::minutes kReminderPeriod{5};

}  // namespace

void Retry::Report(ErrorKind kind, const std::string& message) {
  kind_ = kind;
  const auto now = std::chrono::steady_clock::now();
  std::erase_if(logged_at_, [now](const auto& old) { return now - old.second > kReminderPeriod; });
  if (!logged_at_.emplace(message, now).second) return;
  spdlog::log(kind == ErrorKind::kUnavailable ? spdlog::level::warn : spdlog::level::err, message);
}

bool Retry::Wait(const std::stop_token& stop) {
  const auto work =
      std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - woken_at_);
  const std::chrono::milliseconds delay =
      std::min(delay_, kind_ == ErrorKind::kUnavailable
                           ? kLongestDelay
                           : std::clamp(kRestPerWork * work, kLongestDelay, kLongestRest));
  delay_ = 2 * delay;
  const bool goes_on = hurry_.WaitFor(stop, delay);
  woken_at_ = std::chrono::steady_clock::now();
  return goes_on;
}

void Retry::Succeed() {
  delay_ = kFirstDelay;
  logged_at_.clear();
}

}  // namespace millrace
