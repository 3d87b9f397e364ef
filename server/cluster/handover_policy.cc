#include "server/cluster/handover_policy.h"

#include <utility>

#include "base/threads.h"

namespace millrace::cluster {
namespace {

using namespace std::chrono_literals;

constexpr coordinator::Time kTroubleTolerated = 1s;
constexpr coordinator::Time kBetweenQuestions = 1s;
constexpr coordinator::Time kBetweenProbes = 5s;
constexpr coordinator::Time kOfferStands = 10s;

}  // namespace

HandoverPolicy::HandoverPolicy(coordinator::ZkClient& zk, coordinator::ZkPaths paths,
                               std::string address, Probe probe)
    : zk_(zk), paths_(std::move(paths)), address_(std::move(address)), probe_(std::move(probe)) {}

void HandoverPolicy::Reset() {
  probe_is_stale_ = true;
  probe_at_.reset();
  question_.reset();
  offer_.reset();
}

void HandoverPolicy::StartProbe() {
  probe_is_stale_ = false;
  probe_at_.reset();
  probe_result_ = RunAsync(probe_);
}

std::optional<std::string> HandoverPolicy::FinishedProbe() {
  if (!probe_result_.valid() || probe_result_.wait_for(0s) != std::future_status::ready) {
    return std::nullopt;
  }
  std::string unfit = probe_result_.get();
  return probe_is_stale_ ? std::nullopt : std::optional(std::move(unfit));
}

void HandoverPolicy::StandBy() {
  if (std::exchange(session_, zk_.session().id) != session_)
    Reset();  // The old answer has expired.
  if (const std::optional<std::string> unfit = FinishedProbe()) {
    probe_at_ = zk_.Now() + kBetweenProbes;
    coordinator::Reply(zk_, paths_, address_, {*question_, *unfit});
    if (unfit->empty()) probe_at_.reset();
  }
  if (probe_result_.valid()) return;
  const int32_t question = coordinator::LatestQuestion(zk_, paths_);
  if (question == question_ && (!probe_at_ || zk_.Now() < *probe_at_)) return;
  question_ = question;
  StartProbe();
}

// A troubled leader probes itself, asks the standbys, and probes itself again. It hands over only
// if it fails both probes while a standby says yes, so an outage that hits all nodes moves nothing.
std::optional<HandoverPolicy::Handover> HandoverPolicy::Lead(coordinator::Term& term,
                                                             bool troubled) {
  const coordinator::Time now = zk_.Now();
  const std::optional<std::string> unfit = FinishedProbe();
  if (!troubled) {
    probe_is_stale_ = true;
    probe_at_.reset();
    question_.reset();
    return FollowOffer(term);
  }
  offer_.reset();
  if (unfit && unfit->empty()) {
    question_.reset();
    probe_at_ = now + kBetweenProbes;
  } else if (unfit) {
    if (!able_.empty())
      return Handover{able_, "this node cannot serve, and that one can: " + *unfit};
    probe_at_ = now + kBetweenQuestions;
    // A slow standby's answer to the last question still counts.
    const int32_t asked = coordinator::AskStandbys(zk_, paths_, term);
    question_ = question_.value_or(asked);
  }
  if (probe_result_.valid()) return std::nullopt;
  if (!probe_at_) probe_at_ = now + kTroubleTolerated;
  if (now >= *probe_at_) {
    able_ = AbleStandby();
    StartProbe();
  }
  return std::nullopt;
}

std::string HandoverPolicy::AbleStandby() {
  if (!question_) return "";
  for (const auto& [address, answer] : coordinator::ReadCandidates(zk_, paths_)) {
    if (address != address_ && answer.IsYesTo(*question_)) return address;
  }
  return "";
}

void HandoverPolicy::Offer(std::string successor) {
  offer_ = {std::move(successor), std::nullopt, zk_.Now() + kOfferStands};
}

std::optional<HandoverPolicy::Handover> HandoverPolicy::FollowOffer(coordinator::Term& term) {
  if (offer_ && zk_.Now() > offer_->until) offer_.reset();
  if (!offer_) return std::nullopt;
  if (!offer_->question) offer_->question = coordinator::AskStandbys(zk_, paths_, term);
  if (!coordinator::ReadCandidates(zk_, paths_)[offer_->successor].IsYesTo(*offer_->question)) {
    return std::nullopt;
  }
  return Handover{offer_->successor, "that node leads fewer destinations"};
}

}  // namespace millrace::cluster
