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
constexpr Time kStandbyLook = 2s;
constexpr Time kWatchingLook = 30s;  // Watches do the work; this is for one that was lost.

}  // namespace

Election::Election(Keeper& keeper, const std::string& destination, std::string address)
    : keeper_(keeper),
      tree_(destination),
      destination_(destination),
      address_(std::move(address)) {}

Time Election::Step(const std::function<std::string()>& status) {
  if (term_ && term_->ended()) term_.reset();
  if (term_) term_->NoteNews();
  const std::optional<Znode> running = keeper_.Get(tree_.running(), Watch::kYes);
  running_ = running ? Running::Parse(running->data) : Running();
  if (term_) {
    if (running && running->owner == keeper_.session().id) return Lead(status);
    std::exchange(term_, nullptr)->End();
  }
  if (!running || !keeper_.Get(tree_.epoch(), Watch::kNo)) tree_.Create(keeper_);
  address_is_taken_ = !Register(keeper_, tree_.candidate(address_));
  if (running && running->owner != keeper_.session().id) {
    vacant_since_.reset();
    Vacate("");
    return address_is_taken_ ? kStandbyLook : kWatchingLook;
  }
  return StandBy();
}

Time Election::Lead(const std::function<std::string()>& status) {
  const Time now = keeper_.Now();
  if (now >= renew_at_) {
    term_->Write({{Op::Kind::kSet, tree_.leader(), status()}});
    renew_at_ = now + Term::RenewalPeriod(keeper_);
  }
  return renew_at_ - now;
}

Time Election::StandBy() {
  // A claim or a release whose answer was lost has left nodes without a term.
  if (Vacate(running_.successor)) return {};
  if (address_is_taken_ || !eligible_ || keeper_.Get(tree_.leader(), Watch::kYes)) {
    vacant_since_.reset();
    return kStandbyLook;
  }
  if (!vacant_since_) vacant_since_ = keeper_.Now();
  const Time wait = *vacant_since_ + TurnAfter() - keeper_.Now();
  if (wait > Time()) return std::min(wait, kTurn);
  Claim();
  return {};
}

// All nodes work out the same order. It differs by destination, which spreads the leaders.
Time Election::TurnAfter() {
  const std::string note = keeper_.Get(tree_.handover(), Watch::kNo).value_or(Znode()).data;
  const Running last = Running::Parse(note);
  const Candidates candidates = ReadCandidates(keeper_, tree_);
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
  const std::optional<Znode> epoch = keeper_.Get(tree_.epoch(), Watch::kNo);
  if (!epoch) return;
  const int64_t session = keeper_.session().id;
  const Time sent_at = keeper_.Now();
  const Running ours{address_};
  vacant_since_.reset();
  if (keeper_.Commit({{Op::Kind::kSet, tree_.epoch(), address_, epoch->version},
                      {Op::Kind::kCreateEphemeral, tree_.running(), ours.ToText()},
                      {Op::Kind::kCreateEphemeral, tree_.leader()},
                      {Op::Kind::kCreateEphemeral, tree_.holder(session)},
                      {Op::Kind::kSet, tree_.handover()}})) {
    return;
  }
  term_ = std::make_shared<Term>(keeper_, tree_, epoch->version + 1, session, sent_at);
  running_ = ours;
  RenewSoon();
}

// Deletes this session's nodes of the lead, and tells whether it had any. The epoch is read first
// and checked, so that a successor's nodes are never taken for them.
bool Election::Vacate(const std::string& successor) {
  const std::optional<Znode> epoch = keeper_.Get(tree_.epoch(), Watch::kNo);
  if (!epoch) return false;
  std::vector<Op> ops;
  for (const std::string& path :
       {tree_.leader(), tree_.running(), tree_.holder(keeper_.session().id)}) {
    const std::optional<Znode> node = keeper_.Get(path, Watch::kNo);
    if (node && node->owner == keeper_.session().id) ops.push_back({Op::Kind::kDelete, path});
  }
  if (ops.empty()) return false;
  ops.push_back({.kind = Op::Kind::kCheck, .path = tree_.epoch(), .version = epoch->version});
  ops.push_back({Op::Kind::kSet, tree_.handover(), Running{address_, false, successor}.ToText()});
  keeper_.Commit(ops);
  return true;
}

void Election::Release(const std::string& successor) {
  if (term_) std::exchange(term_, nullptr)->End();
  running_ = {};
  Vacate(successor);
}

void Election::Withdraw() {
  const std::string path = tree_.candidate(address_);
  const std::optional<Znode> node = keeper_.Get(path, Watch::kNo);
  if (node && node->owner == keeper_.session().id) keeper_.Commit({{Op::Kind::kDelete, path}});
}

}  // namespace millrace::coordinator
