#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>

#include "coordinator/succession.h"

namespace millrace::cluster {

// HandoverPolicy decides when a leader passes its lead to a standby, and answers for this node when
// it is a standby. An ElectedRunner owns it, and only that thread calls it. It throws what
// ZooKeeper throws, and never waits for the source or the TSDB.
class HandoverPolicy {
 public:
  // Returns why this node could not serve, or "". It runs on a thread of its own.
  using Probe = std::function<std::string()>;

  struct Handover {
    std::string successor;
    std::string reason;
  };

  HandoverPolicy(coordinator::ZkClient& zk, coordinator::ZkPaths paths, std::string address,
                 Probe probe);

  // As a standby: answers the leader's latest question, which is whether this node could serve.
  void StandBy();
  // As the leader: whom to hand over to now, if anyone.
  std::optional<Handover> Lead(coordinator::Term& term, bool troubled);
  // Makes Lead hand over to `successor`, if that node soon answers that it could serve.
  void Offer(std::string successor);
  void Reset();  // For a change of role.
  bool busy() const { return probe_result_.valid() || offer_.has_value(); }  // Call again soon.
  bool has_plans() const { return probe_at_.has_value(); }  // Call again within a second or so.

 private:
  struct Offered {
    std::string successor;
    std::optional<int32_t> question;
    coordinator::Time until;
  };

  void StartProbe();
  std::optional<std::string> FinishedProbe();
  std::optional<Handover> FollowOffer(coordinator::Term& term);
  std::string AbleStandby();

  coordinator::ZkClient& zk_;
  const coordinator::ZkPaths paths_;
  const std::string address_;
  const Probe probe_;
  std::future<std::string> probe_result_;
  bool probe_is_stale_ = false;
  std::optional<coordinator::Time> probe_at_;
  // On a standby, the question being answered. On a leader, the one asked since its trouble began.
  std::optional<int32_t> question_;
  int64_t session_ = 0;
  std::string able_;
  std::optional<Offered> offer_;
};

}  // namespace millrace::cluster
