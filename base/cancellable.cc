#include "base/cancellable.h"

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/mutex.h"
#include "base/threads.h"

namespace millrace {
namespace {

std::atomic<int> abandoned_calls = 0;

struct Outcome {
  Mutex mutex;
  std::condition_variable_any ended;
  bool has_ended GUARDED_BY(mutex) = false;
  bool is_abandoned GUARDED_BY(mutex) = false;
  std::exception_ptr failure GUARDED_BY(mutex);
};

// Libraries free their global state at exit, while an abandoned call may still be using it.
void SkipCleanupIfCallsRemain(int status, void* /*unused*/) {
  if (abandoned_calls == 0) return;
  std::fflush(nullptr);
  std::_Exit(status);
}

void Run(std::function<void()>& call, Outcome& outcome) {
  std::exception_ptr failure;
  try {
    call();
  } catch (...) {
    failure = std::current_exception();
  }
  call = nullptr;  // Closes what it owns, such as a connection, before an exit may clean up.
  const MutexLock lock(outcome.mutex);
  outcome.failure = std::move(failure);
  outcome.has_ended = true;
  if (outcome.is_abandoned) --abandoned_calls;
  outcome.ended.notify_one();
}

}  // namespace

void RunCancellable(const std::stop_token& stop, std::function<void()> call) {
  if (stop.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
  if (!stop.stop_possible()) return call();
  const auto outcome = std::make_shared<Outcome>();
  std::jthread thread =
      StartThread([call = std::move(call), outcome]() mutable { Run(call, *outcome); });
  MutexLock lock(outcome->mutex);
  if (!outcome->ended.wait(lock, stop,
                           [&outcome]() REQUIRES(outcome->mutex) { return outcome->has_ended; })) {
    outcome->is_abandoned = true;
    // Exit handlers run in reverse order, so this one runs before those of the libraries.
    if (abandoned_calls++ == 0) ::on_exit(SkipCleanupIfCallsRemain, nullptr);
    thread.detach();
    Fail(ErrorKind::kCancelled, "stopped");
  }
  const std::exception_ptr failure = std::move(outcome->failure);
  lock.unlock();
  thread.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace millrace
