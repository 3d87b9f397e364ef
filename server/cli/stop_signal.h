#pragma once

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "server/cli/commands.h"

namespace millrace::cli {

// Blocks SIGINT and SIGTERM, and returns them. Call it before any thread starts, so that the
// signals reach only the thread that waits for them.
sigset_t BlockStopSignals();

// StopSignal turns a signal into a request to stop, and ends the process if stopping then hangs.
// Some waits cannot be cancelled: a name lookup, a disk, or a library that joins its threads.
// Ending the process is as safe as a crash, since what was not stored is delivered again. `serve`
// owns it and calls it from the main thread; it waits on a thread of its own.
class StopSignal {
 public:
  // `signals` must be blocked in all threads, and include SIGTERM.
  explicit StopSignal(sigset_t signals);
  ~StopSignal();

  std::stop_token token() const { return requested_.get_token(); }
  // Reports that a step of stopping has finished, which earns time for the next. After one slow
  // step no more time is given, since what has held up one destination will hold up the others.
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
