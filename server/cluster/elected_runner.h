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

// Where the node's balancer leaves word for a candidacy. Any thread may call.
struct BalanceRequest {
  Mutex mutex;
  std::string successor GUARDED_BY(mutex);
  std::shared_ptr<Wakeup> wakeup = std::make_shared<Wakeup>();
};

// The thread that stands for one destination's election, and runs the destination for each term
// that it wins. It waits only for ZooKeeper, so no source or TSDB can cost it the lease.
class ElectedRunner : public destination::DestinationRunner {
 public:
  // `keeper` and `leases` must outlive it. Throws kUnavailable if the data folder cannot be had.
  ElectedRunner(coordinator::ZooKeeper& zk, LeaseRenewer& leases, coordinator::Member member,
                config::DestinationSettings settings, std::shared_ptr<BalanceRequest> request);
  ~ElectedRunner() override;

  std::shared_ptr<destination::Destination> Current() const override;
  void RequestStop() override { stop_.request_stop(); }
  bool Close() override;
  void Join() override;

 private:
  void Run();
  bool IsPublished(coordinator::LeaderStatus status) const;
  bool Wait(std::optional<coordinator::Time> time);
  // The time until the next; none if this node leads and has nothing to publish or to attend to.
  std::optional<coordinator::Time> Step();
  void AdoptMetaFile();
  void FollowDefinition();
  std::string FindUnfitness() const;
  void FollowTerm();
  void Lead();
  void HandOver(const std::string& successor, const std::string& reason);
  void RetireAfterLoss();
  bool Retire();
  void Leave();
  std::unique_ptr<coordinator::CursorStore> OpenCursors(
      std::shared_ptr<coordinator::Term> term) const;

  coordinator::ZooKeeper& zk_;
  LeaseRenewer& leases_;
  const coordinator::Member member_;
  const config::DestinationSettings settings_;  // As this node's files have them.
  const coordinator::Definition files_;
  const std::shared_ptr<BalanceRequest> balance_request_;
  std::stop_source stop_;
  coordinator::Election election_;
  coordinator::DefinitionStore definitions_;
  std::optional<coordinator::Definition> definition_;  // The current one, as last seen.
  std::optional<std::string> staleness_;               // As last logged.
  bool adopted_ = false;
  bool left_cleanly_ = true;
  std::string leader_;                       // As last logged.
  std::shared_ptr<coordinator::Term> term_;  // That of `destination_`.
  coordinator::Gate gate_ = coordinator::Gate::kOpen;
  std::optional<coordinator::LeaderStatus> published_;  // In this term.
  std::vector<std::future<void>> retiring_;
  mutable Mutex mutex_;
  std::shared_ptr<destination::Destination> destination_ GUARDED_BY(mutex_);
  // The settings with the current definition; else why this node cannot deliver by it.
  std::optional<config::DestinationSettings> defined_ GUARDED_BY(mutex_);
  std::string obstacle_ GUARDED_BY(mutex_);
  HandoverPolicy handover_policy_;  // Its probe reads the above.
  std::jthread thread_;
};

}  // namespace millrace::cluster
