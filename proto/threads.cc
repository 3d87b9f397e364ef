#include "proto/threads.h"

#include <condition_variable>
#include <mutex>
#include <vector>

#include "proto/error.h"

namespace millrace {

void FailToStartThread(const std::system_error& cause) {
  Fail(ErrorKind::kUnavailable,
       "cannot start a thread ({}); raise the limit on processes: ulimit -u, systemd's TasksMax or "
       "the container's pids limit",
       cause.code().message());
}

void RequireSpareThreads(size_t count) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::vector<std::jthread> threads;
  while (threads.size() < count) {
    threads.push_back(StartThread([&](const std::stop_token& stop) {
      std::unique_lock lock(mutex);
      never.wait(lock, stop, [] { return false; });
    }));
  }
}

}  // namespace millrace
