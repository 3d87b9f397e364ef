#pragma once

#include <condition_variable>
#include <exception>
#include <thread>

#include "base/mutex.h"
#include "client/consumer.h"
#include "client/schedule.h"

namespace millrace::client {

// Dispatcher queues units, and runs the handler on its worker threads. A Consumer owns it. The
// thread of Consumer::Run drives it, and any thread may call stats. If a handler fails its
// last attempt, no more calls start, and ThrowIfFailed throws what the handler threw.
class Dispatcher {
 public:
  // `options` must outlive it.
  Dispatcher(const Options& options, Handler handler);
  ~Dispatcher();

  // Moves units from the front of `units` to the queue. None passes a statement that is not done.
  void Admit(std::vector<Unit>& units);
  bool HasRoom() const;
  uint64_t done() const;  // All units before this number are done.
  // Returns early if done() exceeds `seen`, a handler has failed, or `stop` is requested.
  void WaitForProgress(uint64_t seen, std::chrono::milliseconds time, const std::stop_token& stop);
  bool idle() const;
  bool failed() const;
  void ThrowIfFailed() const;

  void Halt();          // Starts no more calls, and waits for those under way.
  void Clear();         // Halts, drops all units, and counts from 0 again.
  Stats stats() const;  // All but what the Consumer knows of the connection.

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
  uint64_t held_until_ = 0;                    // Only Admit and Clear use it.
  std::stop_source halt_ GUARDED_BY(mutex_);
  size_t running_ GUARDED_BY(mutex_) = 0;
  std::exception_ptr failure_ GUARDED_BY(mutex_);
  Stats stats_ GUARDED_BY(mutex_);
  std::vector<double> busy_seconds_ GUARDED_BY(mutex_);
  // The calls that are being retried. Stats::problem stays set until all have succeeded.
  size_t failing_calls_ GUARDED_BY(mutex_) = 0;
  std::vector<std::jthread> workers_ GUARDED_BY(mutex_);
};

}  // namespace millrace::client
