#pragma once

#include "coordinator/destination_record.h"
#include "coordinator/status.h"
#include "server/failover/source_watch.h"

namespace millrace::destination {

// Health collects what a destination's parts report about themselves, and derives its status from
// that. The Destination owns it. Any thread may call, and no call blocks.
class Health {
 public:
  struct Facts {
    bool is_ready = false;  // It has started, or is lazy and only waits for a subscription.
    std::optional<Error> start_failure;
    std::optional<Error> store_failure;
    failover::SourceWatch::Findings findings;
    std::string history_id;
    std::vector<std::string> changed_addresses;  // A sentence for each, since the last leader.
    std::vector<std::string> outdated_nodes;     // Candidates that know no outputs.
  };

  void Update(const std::function<void(Facts&)>& change) {
    const MutexLock lock(mutex_);
    change(facts_);
  }

  // These throw kRefused, with the text that a client gets.
  void RequireNoStartFailure(const std::string& destination) const;
  void RequireNotBlocked(const std::string& destination) const;
  bool AreAllUpgraded() const {
    const MutexLock lock(mutex_);
    return facts_.outdated_nodes.empty();
  }
  // Throws kUnavailable while there are outdated nodes.
  void RequireAllUpgraded() const;

  coordinator::LeaderStatus Status(std::map<int16_t, coordinator::ConsumerStatus> consumers,
                                   const coordinator::DestinationRecord& stored) const;

 private:
  mutable Mutex mutex_;
  Facts facts_ GUARDED_BY(mutex_);
};

}  // namespace millrace::destination
