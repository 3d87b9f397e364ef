#pragma once

#include <atomic>
#include <memory>

#include "coordinator/zk_paths.h"

namespace millrace::coordinator {

enum class Gate {
  kOpen,
  kPaused,  // ZooKeeper is out of reach, and no other node can lead yet.
  kShut,    // Another node may lead.
};

// One node's lead of one destination: the right to write, and the lease to serve. Any thread may
// call; only writes block.
class Term {
 public:
  // For the claim that was sent at `sent_at` in `session` and raised the epoch to `number`.
  Term(ZkClient& zk, ZkPaths paths, int32_t number, int64_t session, Time sent_at);

  int32_t number() const { return number_; }
  Gate gate() const;
  bool ended() const { return ended_ || zk_.session().id != session_; }
  void End() { ended_ = true; }

  // Commits only if this is still the current term, and renews the lease. False if one of `ops`
  // failed. Throws kUnavailable if the term is over, as it then stays, or if there is no answer.
  bool Write(std::vector<Op> ops);
  // Renews many leases with few writes, each under its own checks. A term that fails them is over.
  // Throws what the keeper throws.
  static void RenewAll(ZkClient& zk, std::vector<std::shared_ptr<Term>> terms);
  static Time RenewalPeriod(const ZkClient& zk);
  bool is_overdue() const;  // It has missed a renewal.

  // Rises when a watch on the destination's nodes may have fired.
  uint64_t news() const { return news_; }
  void NoteNews() { ++news_; }

 private:
  std::vector<Op> Fence() const;
  void Extend(Time sent_at);

  ZkClient& zk_;
  const ZkPaths paths_;
  const int32_t number_;
  const int64_t session_;
  std::atomic<Time> lease_end_{};
  std::atomic<bool> ended_ = false;
  std::atomic<uint64_t> news_ = 0;
};

}  // namespace millrace::coordinator
