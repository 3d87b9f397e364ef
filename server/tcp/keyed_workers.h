#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "base/mutex.h"

namespace millrace::tcp {

// KeyedWorkers runs jobs that may block, on threads that it starts as needed and then keeps. Jobs
// with the same key run in order, so a slow key takes only one thread. TcpServer owns it, and any
// thread may call Post.
class KeyedWorkers {
 public:
  explicit KeyedWorkers(size_t max_threads) : max_threads_(max_threads) {}
  // Waits for the jobs that are running, and drops the others.
  ~KeyedWorkers();

  // `job` must not throw. If it needs a thread that cannot start, Post throws kUnavailable.
  void Post(std::string key, std::function<void()> job);

 private:
  struct Job {
    std::string key;
    std::function<void()> run;
  };

  void Work(const std::stop_token& stop);

  const size_t max_threads_;
  Mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Job> waiting_ GUARDED_BY(mutex_);
  std::set<std::string> running_keys_ GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_ GUARDED_BY(mutex_);  // Last, so they are joined first.
};

}  // namespace millrace::tcp
