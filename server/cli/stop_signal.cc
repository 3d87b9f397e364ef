#include "server/cli/stop_signal.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <cstdlib>

#include "base/retry.h"
#include "base/threads.h"

namespace millrace::cli {
namespace {

constexpr std::chrono::milliseconds kTimeToStop{1800};
constexpr std::chrono::milliseconds kTimePerStep{1000};
constexpr std::chrono::milliseconds kSlowStep{800};
constexpr useconds_t kMicrosecondsToLog = 100'000;

}  // namespace

sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

StopSignal::StopSignal(sigset_t signals)
    : thread_(StartThread(
          [this, signals](const std::stop_token& finished) { Run(signals, finished); })) {}

StopSignal::~StopSignal() {
  thread_.request_stop();
  // NOLINTNEXTLINE(bugprone-bad-signal-to-kill-thread): it is blocked, and only ends the sigwait.
  if (!requested_.stop_requested()) pthread_kill(thread_.native_handle(), SIGTERM);
}

void StopSignal::NoteProgress() {
  const Clock::time_point now = Clock::now();
  has_stalled_ |= now - progress_at_.load() > kSlowStep;
  if (!has_stalled_) progress_at_ = now;
}

void StopSignal::Run(const sigset_t& signals, const std::stop_token& finished) {
  int signal = 0;
  sigwait(&signals, &signal);
  progress_at_ = Clock::now();
  requested_.request_stop();
  for (Clock::duration left = kTimeToStop; left > Clock::duration();
       left = progress_at_.load() + kTimePerStep - Clock::now()) {
    if (!SleepFor(finished, std::chrono::ceil<std::chrono::milliseconds>(left))) return;
  }
  const ExitCode code = exit_code_;
  // The log itself may be what hangs, so an alarm limits the time for this line.
  std::signal(SIGALRM, [](int) { std::_Exit(kFailure); });
  ::ualarm(kMicrosecondsToLog, 0);
  spdlog::warn("exits without waiting for a server or disk that does not answer{}",
               code == kSuccess ? "" : "; the latest acknowledgements may not be stored");
  std::_Exit(code);
}

}  // namespace millrace::cli
