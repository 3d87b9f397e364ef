#include "server/destination/health.h"
#include "base/text.h"

namespace millrace::destination {

void Health::RequireNoStartFailure(const std::string& destination) const {
  const MutexLock lock(mutex_);
  if (!facts_.start_failure) return;
  Fail(ErrorKind::kRefused, "destination:{} should start first: {}", destination,
       facts_.start_failure->what());
}

void Health::RequireNotBlocked(const std::string& destination) const {
  const MutexLock lock(mutex_);
  if (facts_.findings.block.empty()) return;
  Fail(ErrorKind::kRefused, "destination:{} is blocked: {}", destination, facts_.findings.block);
}

void Health::RequireAllUpgraded() const {
  const MutexLock lock(mutex_);
  if (facts_.outdated_nodes.empty()) return;
  Fail(ErrorKind::kUnavailable, "it starts once all nodes know outputs; upgrade or stop {}",
       Join(facts_.outdated_nodes, ", "));
}

// Each later problem here outranks the earlier ones.
coordinator::LeaderStatus Health::Status(std::map<int16_t, coordinator::ConsumerStatus> consumers,
                                         const coordinator::DestinationRecord& stored) const {
  using enum coordinator::DestinationState;
  const MutexLock lock(mutex_);
  coordinator::LeaderStatus status{.state = stored.paused     ? kPaused
                                            : facts_.is_ready ? kServing
                                                              : kStarting,
                                   .history = facts_.history_id,
                                   .warnings = facts_.changed_addresses,
                                   .consumers = std::move(consumers)};
  const auto report = [&status](bool blocks, std::string reason, Cause cause) {
    status.state = blocks ? kBlocked : kInterrupted;
    status.problem = {std::move(reason), cause};
  };
  for (const auto& [id, consumer] : status.consumers) {
    if (consumer.problem.empty() || consumer.IsBlockedAlone() || status.state == kBlocked) continue;
    report(consumer.state == coordinator::ConsumerState::kBlocked,
           fmt::format("{}: {}", stored.LabelOf(id), consumer.problem.reason),
           consumer.problem.cause);
  }
  if (const auto& failure = facts_.start_failure ? facts_.start_failure : facts_.store_failure)
    report(failure->kind() != ErrorKind::kUnavailable, failure->what(), failure->cause());
  const failover::SourceWatch::Findings& findings = facts_.findings;
  if (const std::string reason = findings.block + findings.stall; !reason.empty())
    report(true, reason, findings.cause);

  if (stored.incomplete) {
    status.warnings.emplace_back(
        "its cursors were lost, so it refuses consumers that have none; set theirs, and then run "
        "`millrace cursor admit`");
  }
  for (const auto& [id, consumer] : stored.consumers) {
    const auto snapshot = coordinator::SnapshotSummary::Of(consumer);
    if (!snapshot || snapshot->state != coordinator::SnapshotState::kHeld) continue;
    status.warnings.push_back(
        fmt::format("the snapshot of {} is held up: {}", stored.LabelOf(id), snapshot->problem));
  }
  for (const auto& [name, output] : stored.outputs) {
    const auto consumer = status.consumers.find(output.client_id);
    if (output.blocking && consumer != status.consumers.end() &&
        consumer->second.IsBlockedAlone()) {
      consumer->second.problem.reason += fmt::format(
          ". `millrace output rows {}` shows the row that blocks it, which you can set aside; a "
          "pause and a "
          "resume restart the output",
          name);
    }
    if (output.set_aside.empty()) continue;
    status.warnings.push_back(
        fmt::format("output {} lacks {} set aside; see `millrace output rows {}`", name,
                    Counted(output.set_aside.size(), "row"), name));
  }
  if (!findings.warning.empty()) status.warnings.push_back(findings.warning);
  return status;
}

}  // namespace millrace::destination
