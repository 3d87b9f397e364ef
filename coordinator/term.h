#pragma once

#include <atomic>

#include "coordinator/tree.h"

namespace millrace::coordinator {

enum class Gate {
  kOpen,
  kPaused,  // ZooKeeper is out of reach, and no other node can lead yet.
  kShut,    // Another node may lead.
};

// One node's lead of one destination: the right to write, and the lease to serve. Any thread may
// call; only Write blocks.
class Term {
 public:
  // For the claim that was sent at `sent_at` in `session` and raised the epoch to `number`.
  Term(Keeper& keeper, Tree tree, int32_t number, int64_t session, Time sent_at);

  int32_t number() const { return number_; }
  Gate gate() const;
  bool ended() const { return ended_ || keeper_.session().id != session_; }
  void End() { ended_ = true; }

  // Commits only if this is still the current term, and renews the lease. False if one of `ops`
  // failed. Throws kUnavailable if the term is over, as it then stays, or if there is no answer.
  bool Write(std::vector<Op> ops);

 private:
  void Extend(Time sent_at);

  Keeper& keeper_;
  const Tree tree_;
  const int32_t number_;
  const int64_t session_;
  std::atomic<Time> lease_end_{};
  std::atomic<bool> ended_ = false;
};

}  // namespace millrace::coordinator
