#include "coordinator/term.h"

#include <algorithm>
#include <span>

#include "base/error.h"

namespace millrace::coordinator {

Term::Term(ZkClient& zk, ZkPaths paths, int32_t number, int64_t session, Time sent_at)
    : zk_(zk), paths_(std::move(paths)), number_(number), session_(session) {
  Extend(sent_at);
}

// ZooKeeper got the write after `sent_at`, and keeps the session for a whole timeout from then. So
// a lease of two thirds of the timeout ends before another node can lead.
void Term::Extend(Time sent_at) {
  const Time end = sent_at + Time(zk_.session().timeout) * 2 / 3;
  for (Time known = lease_end_; known < end && !lease_end_.compare_exchange_weak(known, end);) {
  }
}

Gate Term::gate() const {
  const ZkSession session = zk_.session();
  if (ended_ || session.id != session_ || zk_.Now() >= lease_end_.load()) return Gate::kShut;
  return session.connected ? Gate::kOpen : Gate::kPaused;
}

Time Term::RenewalPeriod(const ZkClient& zk) { return Time(zk.session().timeout) / 6; }

// A lease lasts four renewal periods, so with two or fewer left a renewal was missed.
bool Term::is_overdue() const { return zk_.Now() + 2 * RenewalPeriod(zk_) >= lease_end_.load(); }

std::vector<Op> Term::Fence() const {
  return {{.kind = Op::Kind::kCheck, .path = paths_.epoch(), .version = number_},
          {Op::Kind::kCheck, paths_.leader()},
          {Op::Kind::kCheck, paths_.leader_session(session_)},
          {Op::Kind::kCheck, paths_.running()}};
}

bool Term::Write(std::vector<Op> ops) {
  if (!ended()) {
    const std::vector<Op> fence = Fence();
    ops.insert(ops.begin(), fence.begin(), fence.end());
    const Time sent_at = zk_.Now();
    const std::optional<size_t> failed = zk_.Commit(ops);
    if (!failed) Extend(sent_at);
    if (!failed || *failed >= fence.size()) return !failed;
  }
  End();
  Fail(ErrorKind::kUnavailable, "its term {} as leader is over", number_);
}

void Term::RenewAll(ZkClient& zk, std::vector<std::shared_ptr<Term>> terms) {
  constexpr size_t kMostPerWrite = 250;  // Far below ZooKeeper's 1 MB, whatever the names.
  while (true) {
    std::erase_if(terms, [](const std::shared_ptr<Term>& term) { return term->ended(); });
    if (terms.empty()) return;
    const auto group = std::span(terms).last(std::min(terms.size(), kMostPerWrite));
    std::vector<Op> ops;
    for (const auto& term : group) std::ranges::move(term->Fence(), std::back_inserter(ops));
    const Time sent_at = zk.Now();
    if (const std::optional<size_t> failed = zk.Commit(ops)) {
      group[*failed / (ops.size() / group.size())]->End();
      continue;
    }
    for (const auto& term : group) term->Extend(sent_at);
    terms.resize(terms.size() - group.size());
  }
}

}  // namespace millrace::coordinator
