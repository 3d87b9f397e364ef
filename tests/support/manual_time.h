#pragma once

#include <algorithm>
#include <list>

#include "base/error.h"
#include "base/executor.h"

namespace millrace::testing {

// ManualTime is a clock that only the test moves, with executors that run their tasks on the test's
// own thread as the time passes.
class ManualTime : public Clock {
 public:
  TimePoint Now() const override { return now_; }

  // Moves the time on, and runs each task when it is due.
  void Sleep(Duration time) override {
    const TimePoint end = now_ + time;
    while (true) {
      const auto next = std::ranges::min_element(pending_, {}, &Pending::due);
      if (next == pending_.end() || next->due > end) break;
      now_ = next->due;
      if (next->is_due && !next->is_due()) {
        next->due += next->period;
        continue;
      }
      const Executor::Task task = std::move(next->task);
      pending_.erase(next);
      task();
    }
    now_ = end;
  }

  std::unique_ptr<Executor> MakeExecutor() { return std::make_unique<ManualExecutor>(*this); }

 private:
  struct Pending {
    const Executor* owner;
    TimePoint due;
    Executor::Task task;
    Duration period{};
    std::function<bool()> is_due;
  };

  class ManualExecutor : public Executor {
   public:
    explicit ManualExecutor(ManualTime& time) : time_(time) {}

    void Post(Duration delay, Task task) override {
      time_.pending_.push_back({this, time_.now_ + delay, std::move(task)});
    }
    void PostWhen(Duration period, std::function<bool()> is_due, Task task) override {
      time_.pending_.push_back(
          {this, time_.now_ + period, std::move(task), period, std::move(is_due)});
    }
    void Run(const Task& task) override {
      if (joined_) Fail(ErrorKind::kCancelled, "it is stopping");
      task();
    }
    void Join() override {
      joined_ = true;
      std::erase_if(time_.pending_, [this](const Pending& each) { return each.owner == this; });
    }

   private:
    ManualTime& time_;
    bool joined_ = false;
  };

  TimePoint now_{std::chrono::hours(1)};
  std::list<Pending> pending_;
};

}  // namespace millrace::testing
