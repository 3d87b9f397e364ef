#include "base/threads.h"

#include <unistd.h>

#include <csignal>
#include <vector>

#include "base/error.h"
#include "base/wakeup.h"

namespace millrace {

void FailToStartThread(const std::system_error& cause) {
  Fail(ErrorKind::kUnavailable,
       "cannot start a thread ({}); raise the limit on processes: ulimit -u, systemd's TasksMax or "
       "the container's pids limit",
       cause.code().message());
}

ThreadTurn AwaitThreadTurn() {
  // The wait is bounded, since the library may first look up a name.
  constexpr std::chrono::milliseconds kLongestWait{200};
  static std::recursive_timed_mutex mutex;
  return {mutex, std::chrono::system_clock::now() + kLongestWait};
}

ThreadTurn RequireSpareThreads(size_t count) {
  ThreadTurn turn = AwaitThreadTurn();
  std::vector<pid_t> ids(count);
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (pid_t& id : ids) {
      threads.push_back(StartThread([&](const std::stop_token& stop) {
        id = ::gettid();
        SleepFor(stop, std::chrono::hours(1));
      }));
    }
  }
  // The kernel counts a thread for a moment after it has been joined.
  for (const pid_t id : ids) {
    while (::tgkill(::getpid(), id, 0) == 0) std::this_thread::yield();
  }
  return turn;
}

}  // namespace millrace
