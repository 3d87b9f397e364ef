#include "server/tcp/keyed_workers.h"

#include <algorithm>
#include <utility>

#include "base/threads.h"

namespace millrace::tcp {

KeyedWorkers::~KeyedWorkers() {
  // Stop all before any is joined, or the others would take more jobs meanwhile.
  for (std::jthread& thread : threads_) thread.request_stop();
}

void KeyedWorkers::Post(std::string key, std::function<void()> job) {
  const MutexLock lock(mutex_);
  std::set<std::string> keys = running_keys_;
  keys.insert(key);
  for (const Job& other : waiting_) keys.insert(other.key);
  if (threads_.size() < std::min(keys.size(), max_threads_)) {
    threads_.push_back(StartThread([this](const std::stop_token& stop) { Work(stop); }));
  }
  waiting_.push_back({std::move(key), std::move(job)});
  changed_.notify_all();
}

void KeyedWorkers::Work(const std::stop_token& stop) {
  const auto can_run = [this](const Job& job)
                           REQUIRES(mutex_) { return !running_keys_.contains(job.key); };
  const auto has_work = [&]() REQUIRES(mutex_) { return std::ranges::any_of(waiting_, can_run); };
  MutexLock lock(mutex_);
  while (changed_.wait(lock, stop, has_work) && !stop.stop_requested()) {
    const auto next = std::ranges::find_if(waiting_, can_run);
    const Job job = std::move(*next);
    waiting_.erase(next);
    running_keys_.insert(job.key);
    lock.unlock();
    job.run();
    lock.lock();
    running_keys_.erase(job.key);
    changed_.notify_all();
  }
}

}  // namespace millrace::tcp
