#pragma once

#include <condition_variable>
#include <exception>
#include <thread>

#include "base/mutex.h"
#include "client/consumer.h"
#include "client/schedule.h"

namespace millrace::client {

// The workers and their queue. One thread feeds it; any may ask for its figures.
class Dispatcher {
 public:
  // `options` must outlive it.
  Dispatcher(const Options& options, Handler handler);
  ~Dispatcher();

  // Queues units from the front of `units`, as far as no unfinished statement holds them back.
  void Admit(std::vector<Unit>& units);
  bool HasRoom() const;
  uint64_t done() const;  // How many units are done, together with all before them.
  // Returns early if done() exceeds `seen`, a handler has failed, or `stop` is requested.
  void WaitForProgress(uint64_t seen, std::chrono::milliseconds time, const std::stop_token& stop);
  bool idle() const;
  bool failed() const;
  void ThrowIfFailed() const;  // What a handler threw at its last attempt.

  void Halt();   // Starts no more calls, and waits for those under way.
  void Clear();  // Halts, drops all units, and counts from 0 again.
  void AddFiguresTo(Stats& stats) const;

 private:
  std::vector<WriteSet> WriteSetsOf(std::span<const Unit> units) const;
  void RunWorker(size_t worker, const std::stop_token& end);
  bool Call(Work work);

  const Options& options_;
  const Handler handler_;
  mutable Mutex mutex_;
  std::condition_variable_any work_;
  std::condition_variable_any progress_;
  Schedule schedule_ GUARDED_BY(mutex_);
  std::deque<Unit> queue_ GUARDED_BY(mutex_);  // From the first that is not done.
  uint64_t held_until_ = 0;                    // For the admitting thread alone.
  std::stop_source halt_ GUARDED_BY(mutex_);
  size_t running_ GUARDED_BY(mutex_) = 0;
  std::exception_ptr failure_ GUARDED_BY(mutex_);
  Stats figures_ GUARDED_BY(mutex_);
  std::vector<double> busy_seconds_ GUARDED_BY(mutex_);
  size_t failing_calls_ GUARDED_BY(mutex_) =
      0;  // The problem is shown until the last of them has succeeded.
  std::vector<std::jthread> workers_ GUARDED_BY(mutex_);
};

}  // namespace millrace::client
