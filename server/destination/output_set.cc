#include "server/destination/output_set.h"

#include <spdlog/spdlog.h>

#include <set>

#include "server/destination/definition.h"
#include "server/destination/output_cursors.h"

namespace millrace::destination {
namespace {

bool IsSamePlan(const OutputRunner::Plan& a, const OutputRunner::Plan& b) {
  return a.paused == b.paused && a.conflict == b.conflict && IsSameOutput(a.settings, b.settings);
}

}  // namespace

OutputSet::OutputSet(const config::DestinationSettings& settings, output::Output::Context context,
                     const Clock& clock, OutputRunner::Owner& owner, ConsumerSet& consumers,
                     Delivery& delivery)
    : of_mode_(output::OutputOfMode(settings)),
      context_(std::move(context)),
      clock_(clock),
      owner_(owner),
      consumers_(consumers),
      delivery_(delivery),
      wanted_(settings.outputs) {}

std::map<int16_t, OutputRunner::Plan> OutputSet::PlansFor(
    const coordinator::DestinationRecord& record) const {
  std::map<int16_t, OutputRunner::Plan> plans;
  for (const auto& [name, output] : wanted_) {
    const bool paused =
        record.paused || (record.outputs.contains(name) && record.outputs.at(name).paused);
    plans[output.client_id] = {output, paused, ConflictOf(output, record)};
  }
  if (of_mode_) plans[of_mode_->client_id] = {*of_mode_, record.paused};
  return plans;
}

// It first gets a moment to confirm what it has sent, so that little is repeated.
bool OutputSet::Retire(int16_t id, OutputRunner& runner) {
  constexpr std::chrono::milliseconds kLongestDrain{300};
  const Clock::TimePoint since = retiring_since_.try_emplace(id, clock_.Now()).first->second;
  runner.Drain();
  const std::shared_ptr<stream::Consumer> consumer = consumers_.Find(id);
  if (!consumer || !consumer->buffer.HasOpenBatch() || clock_.Now() >= since + kLongestDrain)
    runner.RequestStop();
  if (!runner.finished()) return false;
  runner.Join();
  retiring_since_.erase(id);
  return true;
}

bool OutputSet::Sync(const coordinator::DestinationRecord& record) {
  if (closed_) return true;
  const std::map<int16_t, OutputRunner::Plan> plans = PlansFor(record);
  Runners next = All();
  std::set<int16_t> restarted;
  for (const auto& [id, runner] : All()) {
    const bool stays = !retiring_since_.contains(id) && plans.contains(id) &&
                       IsSamePlan(runner->plan(), plans.at(id));
    if (stays || !Retire(id, *runner)) continue;
    if (runner->plan().conflict.empty()) restarted.insert(id);
    if (!plans.contains(id))
      spdlog::info("[{}] output {} has stopped", context_.destination,
                   runner->plan().settings.name);
    next.erase(id);
  }
  for (const auto& [id, plan] : plans) {
    if (next.contains(id)) continue;
    next[id] = std::make_shared<OutputRunner>(plan, context_, owner_, delivery_);
    if (plan.conflict.empty()) restarted.insert(id);
    if (!plan.settings.name.empty())
      spdlog::info("[{}] output {} {}", context_.destination, plan.settings.name,
                   plan.paused ? "is paused" : "starts");
  }
  MutexLock lock(mutex_);
  const Runners old = std::exchange(runners_, next);  // They are destroyed after the unlock.
  lock.unlock();
  for (const int16_t id : restarted) {
    if (record.HasCursor(id)) consumers_.Start(id, record.consumers.at(id), false);
  }
  for (const auto& [id, runner] : next) {
    if (!runner->started() && !retiring_since_.contains(id)) runner->Start();
  }
  return retiring_since_.empty();
}

void OutputSet::RetryNow() {
  for (const auto& [id, runner] : All()) runner->RetryNow();
}

void OutputSet::Close() {
  closed_ = true;
  for (const auto& [id, runner] : All()) runner->RequestStop();
}

void OutputSet::Join() {
  for (const auto& [id, runner] : All()) {
    runner->RequestStop();
    runner->Join();
  }
}

OutputSet::Runners OutputSet::All() const {
  const MutexLock lock(mutex_);
  return runners_;
}

std::shared_ptr<const OutputRunner> OutputSet::Find(int16_t client_id) const {
  const MutexLock lock(mutex_);
  const auto found = runners_.find(client_id);
  return found != runners_.end() && found->second->plan().conflict.empty() ? found->second
                                                                           : nullptr;
}

void OutputSet::Describe(std::map<int16_t, coordinator::ConsumerStatus>& consumers) const {
  for (const auto& [id, runner] : All()) runner->Describe(consumers[id]);
}

}  // namespace millrace::destination
