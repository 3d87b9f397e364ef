#pragma once

#include <future>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

// Threads can run out, as under a container's limit on processes. These calls then throw
// kUnavailable, so the caller reports it and tries again like any other outage.
namespace millrace {

[[noreturn]] void FailToStartThread(const std::system_error& cause);

using ThreadTurn = std::unique_lock<std::recursive_timed_mutex>;

// Waits a moment for a caller of RequireSpareThreads, whose threads must not be taken.
ThreadTurn AwaitThreadTurn();

// `body` may take a std::stop_token, and must not throw.
template <typename Body>
std::jthread StartThread(Body&& body) try {
  const ThreadTurn turn = AwaitThreadTurn();
  return std::jthread(std::forward<Body>(body));
} catch (const std::system_error& cause) {
  FailToStartThread(cause);
}

template <typename Body>
auto RunAsync(Body&& body) try {
  const ThreadTurn turn = AwaitThreadTurn();
  return std::async(std::launch::async, std::forward<Body>(body));
} catch (const std::system_error& cause) {
  FailToStartThread(cause);
}

// Throws unless `count` more threads can run at this moment. Call it before a library that ends the
// process when it cannot start its own, and keep the result until the library has started them.
ThreadTurn RequireSpareThreads(size_t count);

}  // namespace millrace
