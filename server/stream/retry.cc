#include "server/stream/retry.h"

#include <spdlog/spdlog.h>

#include <utility>

namespace millrace::stream {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kLongestOutageDelay = 2s;
// Such an attempt may scan the binlog.
constexpr std::chrono::milliseconds kLongestRefusalDelay = 30s;
constexpr std::chrono::minutes kReminderPeriod{5};

}  // namespace

bool SleepFor(const std::stop_token& stop, std::chrono::milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

ErrorKind KindOf(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  return error != nullptr ? error->kind() : ErrorKind::kRefused;
}

void Retry::Report(ErrorKind kind, const std::string& message) {
  kind_ = kind;
  const auto now = std::chrono::steady_clock::now();
  if (message == message_ && now - logged_at_ < kReminderPeriod) return;
  message_ = message;
  logged_at_ = now;
  spdlog::log(kind == ErrorKind::kUnavailable ? spdlog::level::warn : spdlog::level::err, message);
}

bool Retry::Wait(const std::stop_token& stop) {
  const std::chrono::milliseconds delay = std::min(
      delay_, kind_ == ErrorKind::kUnavailable ? kLongestOutageDelay : kLongestRefusalDelay);
  delay_ = 2 * delay;
  std::unique_lock lock(mutex_);
  hurry_.wait_for(lock, stop, delay, [this] { return std::exchange(hurried_, false); });
  return !stop.stop_requested();
}

void Retry::Hurry() {
  const std::lock_guard lock(mutex_);
  hurried_ = true;
  hurry_.notify_all();
}

void Retry::Succeed() {
  delay_ = kFirstDelay;
  message_.clear();
}

}  // namespace millrace::stream
