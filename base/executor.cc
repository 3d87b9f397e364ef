#include "base/executor.h"

#include <map>
#include <optional>

#include "base/error.h"
#include "base/idle_poller.h"

namespace millrace {
namespace {

class ThreadExecutor : public Executor {
 public:
  explicit ThreadExecutor(std::string name) : name_(std::move(name)) {}
  ~ThreadExecutor() override { ThreadExecutor::Join(); }

  void Post(Clock::Duration delay, Task task) override {
    const MutexLock lock(mutex_);
    if (!joined_) tasks_.emplace(Clock::Real().Now() + delay, std::move(task));
    wakeup_.Notify();
  }

  void PostWhen(Clock::Duration period, std::function<bool()> is_due, Task task) override {
    const MutexLock lock(mutex_);
    polled_ = {period, std::move(is_due), std::move(task)};
    wakeup_.Notify();
  }

  void Run(const Task& task) override {
    std::exception_ptr failure;
    bool has_run = false;
    Wakeup done;
    // The deleter runs when the executor lets go of the task, whether it has run or was dropped.
    Post({}, [&, guard = std::shared_ptr<Wakeup>(&done, std::mem_fn(&Wakeup::Notify))] {
      has_run = true;
      try {
        task();
      } catch (...) {
        failure = std::current_exception();
      }
    });
    done.Wait();
    if (!has_run) Fail(ErrorKind::kCancelled, "{} is stopping", name_);
    if (failure) std::rethrow_exception(failure);
  }

  void Join() override {
    thread_.request_stop();
    if (thread_.joinable()) thread_.join();
    const MutexLock lock(mutex_);
    joined_ = true;
    tasks_.clear();
  }

 private:
  struct Polled {
    Clock::Duration period;
    std::function<bool()> is_due;
    Task task;
  };

  // Returns an empty task if the wait has ended for another reason.
  Task AwaitTask(const std::stop_token& stop) {
    MutexLock lock(mutex_);
    const Clock::Duration wait =
        tasks_.empty() ? IdlePoller::kLongestWait : tasks_.begin()->first - Clock::Real().Now();
    if (wait.count() <= 0) return std::move(tasks_.extract(tasks_.begin()).mapped());
    const std::optional<Polled> polled = polled_;
    lock.unlock();
    if (!polled) {
      wakeup_.WaitFor(stop, wait);
    } else if (poller_.Sleep(stop, wakeup_, polled->period, polled->is_due, wait)) {
      lock.lock();
      polled_.reset();
      return polled->task;
    }
    return nullptr;
  }

  const std::string name_;
  IdlePoller& poller_ = IdlePoller::OfProcess();
  Wakeup wakeup_;
  Mutex mutex_;
  std::multimap<Clock::TimePoint, Task> tasks_ GUARDED_BY(mutex_);
  std::optional<Polled> polled_ GUARDED_BY(mutex_);
  bool joined_ GUARDED_BY(mutex_) = false;
  std::jthread thread_ = StartThread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (const Task task = AwaitTask(stop)) task();
    }
  });
};

}  // namespace

std::unique_ptr<Executor> StartExecutor(std::string name) {
  return std::make_unique<ThreadExecutor>(std::move(name));
}

}  // namespace millrace
