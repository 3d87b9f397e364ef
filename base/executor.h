#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/clock.h"

namespace millrace {

// Executor runs tasks one at a time, so what only its tasks touch needs no lock. Any thread may
// call, but a task must not call its own executor's Run or Join.
class Executor {
 public:
  using Task = std::function<void()>;

  virtual ~Executor() = default;

  // Runs `task` after `delay`. It must not throw.
  virtual void Post(Clock::Duration delay, Task task) = 0;

  // Runs `task` once, at the end of the first period at which `is_due` holds or throws. This costs
  // less than a Post for each period. `is_due` never runs beside a task, and must wait for no
  // server. Only one such task can be pending.
  virtual void PostWhen(Clock::Duration period, std::function<bool()> is_due, Task task) = 0;

  // Runs `task` in its turn, waits for it, and throws what it throws. After Join it throws
  // kCancelled.
  virtual void Run(const Task& task) = 0;

  // Waits for the task that is running, and drops the others. One thread at a time may call.
  virtual void Join() = 0;
};

// Starts an executor with a thread of its own, whose errors call its owner `name`. Throws
// kUnavailable if no thread can start.
std::unique_ptr<Executor> StartExecutor(std::string name);

}  // namespace millrace
