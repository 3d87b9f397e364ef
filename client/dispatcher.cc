#include "client/dispatcher.h"

#include <algorithm>

#include "base/backoff.h"
#include "base/threads.h"
#include "base/wakeup.h"

namespace millrace::client {
namespace {

constexpr int kLongestRetryFactor = 20;

bool RunsAlone(const Unit& unit) { return unit.has_statement() || unit.is_spilled(); }

// A unit's overhead counts too, or tiny rows would fill the memory.
size_t WeightOf(const Unit& unit) { return unit.bytes() + 2 * sizeof(Unit); }

}  // namespace

Dispatcher::Dispatcher(const Options& options, Handler handler)
    : options_(options),
      handler_(std::move(handler)),
      busy_seconds_(options.order == Order::kSerial ? 1 : options.workers) {
  for (size_t worker = 0; worker < busy_seconds_.size(); ++worker) {
    workers_.push_back(
        StartThread([this, worker](const std::stop_token& end) { RunWorker(worker, end); }));
  }
}

Dispatcher::~Dispatcher() { Halt(); }

std::vector<WriteSet> Dispatcher::WriteSetsOf(std::span<const Unit> units) const {
  if (RunsAlone(units.front())) return {{.runs_alone = true}};
  if (options_.order == Order::kSerial) return std::vector<WriteSet>(units.size(), {{Lock{1}}});
  std::vector<WriteSet> sets;
  if (options_.write_sets) {
    sets = options_.write_sets(units);
  } else {
    std::ranges::transform(units, std::back_inserter(sets), PrimaryKeysOf);
  }
  if (sets.size() != units.size())
    Fail(ErrorKind::kInvalid, "write_sets must give one for each unit");
  return sets;
}

void Dispatcher::Admit(std::vector<Unit>& units) {
  auto next = units.begin();
  while (next != units.end() && done() >= held_until_) {
    const auto end = RunsAlone(*next) ? next + 1 : std::find_if(next, units.end(), RunsAlone);
    std::vector<WriteSet> sets = WriteSetsOf({next, end});
    const MutexLock lock(mutex_);
    for (WriteSet& set : sets) {
      stats_.queued_bytes += WeightOf(*next);
      queue_.push_back(std::move(*next++));
      schedule_.Add(std::move(set));
    }
    if (queue_.back().has_statement()) held_until_ = schedule_.done() + queue_.size();
    work_.notify_one();
  }
  units.erase(units.begin(), next);
}

bool Dispatcher::HasRoom() const {
  const MutexLock lock(mutex_);
  return stats_.queued_bytes < options_.queue_bytes;
}

uint64_t Dispatcher::done() const {
  const MutexLock lock(mutex_);
  return schedule_.done();
}

void Dispatcher::WaitForProgress(uint64_t seen, std::chrono::milliseconds time,
                                 const std::stop_token& stop) {
  MutexLock lock(mutex_);
  progress_.wait_for(lock, stop, time,
                     [&]() REQUIRES(mutex_) { return schedule_.done() > seen || failure_; });
}

bool Dispatcher::idle() const {
  const MutexLock lock(mutex_);
  return queue_.empty();
}

bool Dispatcher::failed() const {
  const MutexLock lock(mutex_);
  return failure_ != nullptr;
}

void Dispatcher::ThrowIfFailed() const {
  const MutexLock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void Dispatcher::Halt() {
  MutexLock lock(mutex_);
  std::stop_source halt = halt_;
  lock.unlock();  // Handlers' stop callbacks run here.
  halt.request_stop();
  lock.lock();
  progress_.wait(lock, [this]() REQUIRES(mutex_) { return running_ == 0; });
}

void Dispatcher::Clear() {
  Halt();
  const MutexLock lock(mutex_);
  schedule_ = {};
  queue_.clear();
  held_until_ = 0;
  stats_.queued_bytes = 0;
  stats_.problem.clear();
  failing_calls_ = 0;
  halt_ = {};
}

void Dispatcher::RunWorker(size_t worker, const std::stop_token& end) {
  const auto has_work = [this]() REQUIRES(mutex_) {
    return schedule_.free() > 0 && !failure_ && !halt_.stop_requested();
  };
  std::vector<const Unit*> units;
  for (MutexLock lock(mutex_); work_.wait(lock, end, has_work);) {
    const size_t share = (schedule_.free() + busy_seconds_.size() - 1) / busy_seconds_.size();
    const std::vector<uint64_t> group = schedule_.Take(share, options_.most_units_per_call);
    if (schedule_.free() > 0) work_.notify_one();
    units.clear();
    for (const uint64_t unit : group) units.push_back(&queue_[unit - schedule_.done()]);
    const Work work{.units = units, .worker = worker, .stop = halt_.get_token()};
    ++running_;
    lock.unlock();
    const bool succeeded = Call(work);
    lock.lock();
    --running_;
    const uint64_t before = schedule_.done();
    if (succeeded) {
      for (const uint64_t unit : group) schedule_.Finish(unit);
      stats_.units_done += group.size();
    }
    for (uint64_t unit = before; unit < schedule_.done(); ++unit) {
      stats_.queued_bytes -= WeightOf(queue_.front());
      queue_.pop_front();
    }
    if (schedule_.done() > before || running_ == 0 || failure_) progress_.notify_all();
  }
}

bool Dispatcher::Call(Work work) {
  int failures = 0;
  Backoff delays(options_.retry_delay, options_.retry_delay * kLongestRetryFactor);
  for (;; ++work.attempt) {
    const auto began = std::chrono::steady_clock::now();
    std::exception_ptr failure;
    std::string problem = "a handler threw what is no std::exception";
    bool may_heal = false;
    try {
      handler_(work);
    } catch (const std::exception& thrown) {
      may_heal = KindOf(thrown) == ErrorKind::kUnavailable;
      problem = thrown.what();
      failure = std::current_exception();
    } catch (...) {
      failure = std::current_exception();
    }
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
    MutexLock lock(mutex_);
    ++stats_.handler_calls;
    stats_.handler_seconds += took.count();
    stats_.longest_call_seconds = std::max(stats_.longest_call_seconds, took.count());
    busy_seconds_[work.worker] += took.count();
    if (!failure && work.attempt > 1 && --failing_calls_ == 0) stats_.problem.clear();
    if (failure && work.attempt == 1) ++failing_calls_;
    if (!failure || work.stop.stop_requested()) return !failure;
    if (!may_heal && ++failures > options_.retries) {
      if (!failure_) failure_ = failure;
      return false;
    }
    ++stats_.retries;
    const bool is_news = std::exchange(stats_.problem, problem) != problem;
    lock.unlock();
    if (is_news && options_.log) options_.log(problem + "; trying again");
    if (!SleepFor(work.stop, delays.Next())) return false;
  }
}

Stats Dispatcher::stats() const {
  const MutexLock lock(mutex_);
  Stats stats = stats_;
  stats.queued_units = queue_.size();
  if (!queue_.empty()) {
    const std::chrono::duration<double> age = std::chrono::system_clock::now().time_since_epoch() -
                                              std::chrono::milliseconds(queue_.front().time_ms());
    stats.lag_seconds = std::max(0.0, age.count());
  }
  if (stats.handler_seconds > 0) {
    stats.skew = std::ranges::max(busy_seconds_) * static_cast<double>(busy_seconds_.size()) /
                 stats.handler_seconds;
  }
  return stats;
}

}  // namespace millrace::client
