#pragma once

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "server/cli/commands.h"

namespace millrace::cli {

// Turns a signal into a request to stop, and ends the process if stopping then hangs. Some waits
// cannot be cancelled: a name lookup, a disk, or a library that joins its threads. Ending the
// process is as safe as a crash: what was not stored is delivered again.
class StopSignal {
 public:
  // `signals` must be blocked in all threads, and include SIGTERM.
  explicit StopSignal(sigset_t signals);
  ~StopSignal();

  std::stop_token token() const { return requested_.get_token(); }
  // Stopping has finished a step. It gets time for the next unless one has been slow, since what
  // has held up one destination will hold up the others. For one thread.
  void NoteProgress();
  // All that matters is done, so ending the process from now on gives `code`.
  void SetExitCode(ExitCode code) { exit_code_ = code; }

 private:
  using Clock = std::chrono::steady_clock;

  void Run(const sigset_t& signals, const std::stop_token& finished);

  std::stop_source requested_;
  std::atomic<Clock::time_point> progress_at_;
  bool has_stalled_ = false;
  std::atomic<ExitCode> exit_code_ = kFailure;
  std::jthread thread_;
};

}  // namespace millrace::cli
