#include "coordinator/election.h"

#include <algorithm>
#include <tuple>

#include "base/crypto.h"
#include "coordinator/succession.h"

namespace millrace::coordinator {
namespace {

using namespace std::chrono_literals;

constexpr Time kTurn = 250ms;
constexpr Time kSuccessorsTurn = 1s;
constexpr Time kStandbyPoll = 2s;
constexpr Time kWatchingPoll = 30s;  // Only a fallback, in case a watch was lost.

}  // namespace

Election::Election(ZkClient& zk, const std::string& destination, std::string address)
    : zk_(zk), paths_(destination), destination_(destination), address_(std::move(address)) {}

Time Election::Step(const std::function<std::string()>& status) {
  if (term_ && term_->ended()) term_.reset();
  if (term_) term_->NoteWatchEvent();
  const std::optional<Znode> running = zk_.Get(paths_.running(), Watch::kYes);
  running_ = running ? Running::Parse(running->data) : Running();
  if (term_) {
    if (running && running->owner == zk_.session().id) return Lead(status);
    std::exchange(term_, nullptr)->End();
  }
  if (!running || !zk_.Get(paths_.epoch(), Watch::kNo)) paths_.Create(zk_);
  address_is_taken_ = !Register(zk_, paths_.candidate(address_), kNewCandidate);
  if (running && running->owner != zk_.session().id) {
    vacant_since_.reset();
    Vacate("");
    return address_is_taken_ ? kStandbyPoll : kWatchingPoll;
  }
  return StandBy();
}

Time Election::Lead(const std::function<std::string()>& status) {
  const Time now = zk_.Now();
  if (now >= renew_at_) {
    term_->Write({{Op::Kind::kSet, paths_.leader(), status()}});
    renew_at_ = now + Term::RenewalPeriod(zk_);
  }
  return renew_at_ - now;
}

Time Election::StandBy() {
  // If the answer to a claim or a release was lost, this session owns the lead's nodes but no term.
  if (Vacate(running_.successor)) return {};
  if (address_is_taken_ || !eligible_ || zk_.Get(paths_.leader(), Watch::kYes)) {
    vacant_since_.reset();
    return kStandbyPoll;
  }
  if (!vacant_since_) vacant_since_ = zk_.Now();
  const Time wait = *vacant_since_ + TurnAfter() - zk_.Now();
  if (wait > Time()) return std::min(wait, kTurn);
  Claim();
  return {};
}

// How long this node waits before it claims a vacant lead. All nodes work out the same order. It
// differs by destination, which spreads the leaders over the nodes.
Time Election::TurnAfter() {
  const std::string note = zk_.Get(paths_.handover(), Watch::kNo).value_or(Znode()).data;
  const Running last = Running::Parse(note);
  const Candidates candidates = ReadCandidates(zk_, paths_);
  const auto rank = [&](const std::string& address) {
    const auto found = candidates.find(address);
    const bool unfit = found != candidates.end() && !found->second.unfit.empty();
    return std::tuple(address != last.successor, address == last.address, unfit,
                      Sha1(destination_ + "/" + address));
  };
  Time wait{};
  for (const auto& [address, answer] : candidates) {
    if (rank(address) < rank(address_)) wait += address == last.successor ? kSuccessorsTurn : kTurn;
  }
  return wait;
}

void Election::Claim() {
  const std::optional<Znode> epoch = zk_.Get(paths_.epoch(), Watch::kNo);
  if (!epoch) return;
  const int64_t session = zk_.session().id;
  const Time sent_at = zk_.Now();
  const Running ours{address_};
  vacant_since_.reset();
  if (zk_.Commit({{Op::Kind::kSet, paths_.epoch(), address_, epoch->version},
                  {Op::Kind::kCreateEphemeral, paths_.running(), ours.ToText()},
                  {Op::Kind::kCreateEphemeral, paths_.leader()},
                  {Op::Kind::kCreateEphemeral, paths_.leader_session(session)},
                  {Op::Kind::kSet, paths_.handover()}})) {
    return;
  }
  term_ = std::make_shared<Term>(zk_, paths_, epoch->version + 1, session, sent_at);
  running_ = ours;
  RenewSoon();
}

// Deletes the lead's nodes that this session owns, and returns whether there were any. The epoch is
// read first and checked in the write, so that a successor's nodes are never deleted.
bool Election::Vacate(const std::string& successor) {
  const std::optional<Znode> epoch = zk_.Get(paths_.epoch(), Watch::kNo);
  if (!epoch) return false;
  std::vector<Op> ops;
  for (const std::string& path :
       {paths_.leader(), paths_.running(), paths_.leader_session(zk_.session().id)}) {
    const std::optional<Znode> node = zk_.Get(path, Watch::kNo);
    if (node && node->owner == zk_.session().id) ops.push_back({Op::Kind::kDelete, path});
  }
  if (ops.empty()) return false;
  ops.push_back({.kind = Op::Kind::kCheck, .path = paths_.epoch(), .version = epoch->version});
  ops.push_back({Op::Kind::kSet, paths_.handover(), Running{address_, false, successor}.ToText()});
  zk_.Commit(ops);
  return true;
}

void Election::Release(const std::string& successor) {
  if (term_) std::exchange(term_, nullptr)->End();
  running_ = {};
  Vacate(successor);
}

void Election::Withdraw() {
  const std::string path = paths_.candidate(address_);
  const std::optional<Znode> node = zk_.Get(path, Watch::kNo);
  if (node && node->owner == zk_.session().id) zk_.Commit({{Op::Kind::kDelete, path}});
}

}  // namespace millrace::coordinator
