#pragma once

#include <future>
#include <thread>

#include "base/mutex.h"
#include "coordinator/cursor_store.h"
#include "coordinator/definition.h"
#include "coordinator/election.h"
#include "coordinator/status.h"
#include "coordinator/zookeeper.h"
#include "server/cluster/handover_policy.h"
#include "server/cluster/lease_renewer.h"
#include "server/destination/destination_runner.h"

namespace millrace::cluster {

// ElectedRunner is the thread that takes part in one destination's election, and runs the
// destination for each term that it wins. The Registry owns it, and calls it as DestinationRunner
// says. It waits only for ZooKeeper, so a hung source or TSDB cannot cost it the lease. It logs a
// failure, and tries again.
class ElectedRunner : public destination::DestinationRunner {
 public:
  // `zk` and `leases` must outlive it. Throws kUnavailable if the data folder cannot be created.
  ElectedRunner(coordinator::ZooKeeper& zk, LeaseRenewer& leases, coordinator::Member member,
                config::DestinationSettings settings);
  ~ElectedRunner() override;

  std::shared_ptr<destination::Destination> Current() const override;
  bool Update(const config::DestinationSettings& settings) override;
  void RequestStop() override { stop_.request_stop(); }
  bool Close() override;
  void Join() override;

  // Asks it to pass the lead to `successor`, to even out the load. Any thread may call.
  void OfferLead(const std::string& successor);

 private:
  void Run();
  bool IsPublished(coordinator::LeaderStatus status) const;
  bool Wait(std::optional<coordinator::Time> time);
  // Returns the time until the next step, or nothing if this node leads and is idle.
  std::optional<coordinator::Time> Step();
  void AdoptMetaFile();
  bool TakeUpdate();
  coordinator::Definition JoinDefinition();
  void FollowDefinition();
  void RequireCurrentOwner();
  void NoteOutdatedNodes();
  void FollowEdits();
  std::string FindUnfitness() const;
  void FollowTerm();
  void Lead();
  void HandOver(const std::string& successor, const std::string& reason);
  void RetireAfterLoss();
  bool Retire();
  void Leave();
  std::unique_ptr<coordinator::CursorStore> OpenCursors(
      const config::DestinationSettings& settings, std::shared_ptr<coordinator::Term> term) const;

  coordinator::ZooKeeper& zk_;
  LeaseRenewer& leases_;
  const coordinator::Member member_;
  const config::DestinationSettings first_settings_;
  config::DestinationSettings settings_ =
      first_settings_;  // As this node's files or the admin API have them.
  coordinator::Definition files_;
  const std::shared_ptr<Wakeup> wakeup_ = std::make_shared<Wakeup>();
  std::stop_source stop_;
  coordinator::Election election_;
  coordinator::DefinitionStore definitions_;
  std::optional<coordinator::Definition> definition_;  // The current one, as last seen.
  std::optional<std::string> staleness_;               // As last logged.
  bool adopted_ = false;
  bool has_update_ = false;            // `settings_` are newer than `defined_`.
  std::vector<std::string> outdated_;  // The candidates that know no outputs.
  bool has_outputs_ = false;
  int32_t state_version_ = 0;
  bool left_cleanly_ = true;
  std::string leader_;                       // As last logged.
  std::shared_ptr<coordinator::Term> term_;  // That of `destination_`.
  coordinator::Gate gate_ = coordinator::Gate::kOpen;
  std::optional<coordinator::LeaderStatus> published_;  // In this term.
  std::vector<std::future<void>> retiring_;
  mutable Mutex mutex_;
  std::shared_ptr<destination::Destination> destination_ GUARDED_BY(mutex_);
  // The settings with the cluster's current definition, or else why this node cannot deliver by it.
  std::optional<config::DestinationSettings> defined_ GUARDED_BY(mutex_);
  std::string obstacle_ GUARDED_BY(mutex_);
  std::string offered_to_ GUARDED_BY(mutex_);
  std::optional<config::DestinationSettings> update_ GUARDED_BY(mutex_);
  HandoverPolicy handover_policy_;  // Its probe reads the above.
  std::jthread thread_;
};

}  // namespace millrace::cluster
