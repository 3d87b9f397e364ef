#include "server/tcp/keyed_workers.h"

#include <algorithm>
#include <utility>

#include "base/threads.h"

namespace millrace::tcp {

KeyedWorkers::~KeyedWorkers() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  threads_.clear();
}

void KeyedWorkers::Post(std::string key, std::function<void()> job) {
  const MutexLock lock(mutex_);
  std::set<std::string> keys = running_keys_;
  keys.insert(key);
  for (const Job& other : waiting_) keys.insert(other.key);
  if (threads_.size() < std::min(keys.size(), max_threads_)) {
    threads_.push_back(StartThread([this] { Work(); }));
  }
  waiting_.push_back({std::move(key), std::move(job)});
  changed_.notify_all();
}

void KeyedWorkers::Work() {
  MutexLock lock(mutex_);
  while (!stopping_) {
    const auto next = std::ranges::find_if(waiting_, [&](const Job& job) REQUIRES(mutex_) {
      return !running_keys_.contains(job.key);
    });
    if (next == waiting_.end()) {
      changed_.wait(lock);
      continue;
    }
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
