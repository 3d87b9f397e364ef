#pragma once

#include <future>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

// These functions start threads. Threads can run out, as under a container's limit on processes;
// the calls then throw kUnavailable, so that the caller reports it and tries again like any other
// outage.
namespace millrace {

[[noreturn]] void FailToStartThread(const std::system_error& cause);

using ThreadTurn = std::unique_lock<std::recursive_timed_mutex>;

// Waits briefly while another thread holds the result of RequireSpareThreads, so as not to use up
// the threads that it has counted on.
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
