#include "coordinator/term.h"

#include "proto/error.h"

namespace millrace::coordinator {

Term::Term(Keeper& keeper, Tree tree, int32_t number, int64_t session, Time sent_at)
    : keeper_(keeper), tree_(std::move(tree)), number_(number), session_(session) {
  Extend(sent_at);
}

// The session lasts a whole timeout from when ZooKeeper last heard of it, which was after that.
void Term::Extend(Time sent_at) {
  const Time end = sent_at + Time(keeper_.session().timeout) * 2 / 3;
  for (Time known = lease_end_; known < end && !lease_end_.compare_exchange_weak(known, end);) {
  }
}

Gate Term::gate() const {
  const KeeperSession session = keeper_.session();
  if (ended_ || session.id != session_ || keeper_.Now() >= lease_end_.load()) return Gate::kShut;
  return session.connected ? Gate::kOpen : Gate::kPaused;
}

bool Term::Write(std::vector<Op> ops) {
  if (!ended()) {
    const std::vector<Op> fence = {
        {.kind = Op::Kind::kCheck, .path = tree_.epoch(), .version = number_},
        {Op::Kind::kCheck, tree_.leader()},
        {Op::Kind::kCheck, tree_.holder(session_)},
        {Op::Kind::kCheck, tree_.running()}};
    ops.insert(ops.begin(), fence.begin(), fence.end());
    const Time sent_at = keeper_.Now();
    const std::optional<size_t> failed = keeper_.Commit(ops);
    if (!failed) Extend(sent_at);
    if (!failed || *failed >= fence.size()) return !failed;
  }
  End();
  Fail(ErrorKind::kUnavailable, "its term {} as leader is over", number_);
}

}  // namespace millrace::coordinator
