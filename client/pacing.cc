#include "client/pacing.h"

#include <algorithm>
#include <utility>

#include "base/backoff.h"

namespace millrace::client {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kTakeoverTime = 20s;
constexpr std::chrono::milliseconds kShortPause = 50ms;
constexpr std::chrono::milliseconds kLongPause = 1s;
constexpr int kMostDoublings = 5;
constexpr int kMostDoublingsWhenStuck = 9;
constexpr Backoff kRepeatPauses(kShortPause, kShortPause * (1 << kMostDoublingsWhenStuck));
constexpr std::chrono::seconds kLongestTrial = 30s;

}  // namespace

bool Pacing::OnAnswer(Clock::time_point now) {
  if (!std::exchange(is_answered_, true)) answered_at_ = now;
  if (!was_stuck_ && now - answered_at_ >= trial_) repeats_ = 0;
  return repeats_ == 0 && !std::exchange(is_working_, true);
}

void Pacing::OnProgress() {
  has_progressed_ = true;
  if (std::exchange(was_stuck_, false)) repeats_ = 0;
}

void Pacing::OnFailure(const std::string& problem, Clock::time_point now, bool has_unfinished) {
  is_working_ = false;
  const bool has_progressed = std::exchange(has_progressed_, false);
  failed_after_answer_ = std::exchange(is_answered_, false);
  if (!failed_after_answer_) return;
  hopeful_at_ = now;
  const Clock::duration lasted = now - answered_at_;
  const bool is_stuck = has_unfinished && !has_progressed;
  if (is_stuck && was_stuck_) {
    repeats_ = std::min(repeats_ + 1, kMostDoublingsWhenStuck);
  } else {
    repeats_ = problem == problem_ && lasted < trial_ ? std::min(repeats_ + 1, kMostDoublings) : 0;
  }
  was_stuck_ = is_stuck;
  problem_ = problem;
  trial_ = std::min<Clock::duration>(2 * lasted + 1s, kLongestTrial);
}

std::chrono::milliseconds Pacing::Pause(Clock::time_point now) const {
  if (failed_after_answer_) return kRepeatPauses.After(repeats_);
  return now < hopeful_at_ + kTakeoverTime ? kShortPause : kLongPause;
}

}  // namespace millrace::client
