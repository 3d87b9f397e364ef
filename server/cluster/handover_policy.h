#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>

#include "coordinator/succession.h"

namespace millrace::cluster {

// One node's part in passing a destination's lead to a node that can serve it. For one thread,
// which it never makes wait for the source or the TSDB.
class HandoverPolicy {
 public:
  // Says why this node could not serve, or nothing. It is run on a thread of its own.
  using Probe = std::function<std::string()>;

  struct Handover {
    std::string successor;
    std::string reason;
  };

  HandoverPolicy(coordinator::ZkClient& zk, coordinator::ZkPaths paths, std::string address,
                 Probe probe);

  // As a standby: answers the leader's latest question.
  void StandBy();
  // As the leader: whom to hand over to now, if anyone.
  std::optional<Handover> Lead(coordinator::Term& term, bool troubled);
  // Makes Lead give `successor`, if that soon says that it could serve.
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
  // A standby's: the one being answered. A leader's: the last that it asked while in trouble.
  std::optional<int32_t> question_;
  int64_t session_ = 0;
  std::string able_;
  std::optional<Offered> offer_;
};

}  // namespace millrace::cluster
