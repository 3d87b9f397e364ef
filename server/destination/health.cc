#include "server/destination/health.h"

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

// Each later problem here outranks the earlier ones.
coordinator::LeaderStatus Health::Status(std::map<int16_t, coordinator::ConsumerStatus> consumers,
                                         const coordinator::DestinationRecord& stored) const {
  using enum coordinator::DestinationState;
  const MutexLock lock(mutex_);
  coordinator::LeaderStatus status{.state = facts_.is_ready ? kServing : kStarting,
                                   .history = facts_.history_id,
                                   .warnings = facts_.changed_addresses,
                                   .consumers = std::move(consumers)};
  const auto report = [&status](bool blocks, std::string reason, Cause cause) {
    status.state = blocks ? kBlocked : kInterrupted;
    status.problem = {std::move(reason), cause};
  };
  for (const auto& [id, consumer] : status.consumers) {
    if (consumer.problem.empty() || status.state == kBlocked) continue;
    report(consumer.state == coordinator::ConsumerState::kBlocked,
           fmt::format("client {}: {}", id, consumer.problem.reason), consumer.problem.cause);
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
        fmt::format("the snapshot of client {} is held up: {}", id, snapshot->problem));
  }
  if (!findings.warning.empty()) status.warnings.push_back(findings.warning);
  return status;
}

}  // namespace millrace::destination
