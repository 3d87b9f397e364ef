#include "server/apply/housekeeping.h"

#include "base/retry.h"
#include "base/threads.h"

namespace millrace::apply {
namespace {

std::jthread EverySecond(const char* purpose, const LogScope::Reword& reword,
                         std::function<void()> task) {
  return StartThread([purpose, reword, task = std::move(task)](const std::stop_token& stop) {
    const LogScope scope(reword);
    Retry log;
    while (SleepFor(stop, std::chrono::seconds(1))) {
      try {
        task();
        log.Succeed();
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kCancelled) return;
        log.Report(ErrorKind::kUnavailable, fmt::format("cannot {}: {}", purpose, error.what()));
        log.Wait(stop);
      }
    }
  });
}

}  // namespace

std::vector<std::jthread> StartHousekeeping(Applier& applier, RunningLock& running_lock,
                                            const LogScope::Reword& reword) {
  std::vector<std::jthread> threads;
  threads.push_back(EverySecond("compact its records", reword, [&] { applier.Compact(); }));
  threads.push_back(EverySecond("show that it runs", reword, [&] { running_lock.Renew(); }));
  threads.push_back(
      EverySecond("look for a restart of the target", reword, [&] { applier.CheckForRestart(); }));
  return threads;
}

}  // namespace millrace::apply
