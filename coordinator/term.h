#pragma once

#include <atomic>
#include <memory>

#include "coordinator/zk_paths.h"

namespace millrace::coordinator {

// Gate says whether a leader may serve its consumers now.
enum class Gate {
  kOpen,
  kPaused,  // ZooKeeper is out of reach, and no other node can lead yet.
  kShut,    // Another node may lead.
};

// Term is one node's lead of one destination: the right to write, and the lease to serve. The
// Election creates it, and shares it with the cursor store and the lease renewer. Any thread may
// call it. Only Write and RenewAll block or throw.
class Term {
 public:
  // For the claim that was sent at `sent_at` in `session` and raised the epoch to `number`.
  Term(ZkClient& zk, ZkPaths paths, int32_t number, int64_t session, Time sent_at);

  int32_t number() const { return number_; }
  Gate gate() const;
  bool ended() const { return ended_ || zk_.session().id != session_; }
  void End() { ended_ = true; }

  // Commits only if this is still the current term, and renews the lease. Returns false if one of
  // `ops` failed. Throws kUnavailable if there is no answer, or if the term is over for good.
  bool Write(std::vector<Op> ops);
  // Renews many leases with few writes. Each term has its own checks, and is over if they fail.
  // Throws what the ZkClient throws.
  static void RenewAll(ZkClient& zk, std::vector<std::shared_ptr<Term>> terms);
  static Time RenewalPeriod(const ZkClient& zk);
  bool is_overdue() const;  // It has missed a renewal.

  // Rises when a watch on the destination's nodes may have fired.
  uint64_t watch_events() const { return watch_events_; }
  void NoteWatchEvent() { ++watch_events_; }

 private:
  std::vector<Op> Fence() const;
  void Extend(Time sent_at);

  ZkClient& zk_;
  const ZkPaths paths_;
  const int32_t number_;
  const int64_t session_;
  std::atomic<Time> lease_end_{};
  std::atomic<bool> ended_ = false;
  std::atomic<uint64_t> watch_events_ = 0;
};

}  // namespace millrace::coordinator
