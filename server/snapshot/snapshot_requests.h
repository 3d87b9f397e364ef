#pragma once

#include <atomic>
#include <stop_token>

#include "base/mutex.h"
#include "proto/snapshot.h"

namespace millrace::snapshot {

// SnapshotRequests passes requests to a Snapshotter, and wakes the stream's thread if that is
// waiting for the source. The Stream owns it. Any thread may call it, and no call fails.
class SnapshotRequests {
 public:
  void SetOrder(const std::optional<SnapshotRequest>& request) {
    const MutexLock lock(mutex_);
    if (request_ == request) return;
    request_ = request;
    request_is_new_ = true;
    nudge_.request_stop();
  }

  void SetRefill(Refill refill) {
    const MutexLock lock(mutex_);
    if (refill_.id == refill.id) return;
    refill_ = std::move(refill);
    refill_is_new_ = true;
    nudge_.request_stop();
  }

  void Nudge() {
    const MutexLock lock(mutex_);
    nudge_.request_stop();
  }

  // The rest is for the stream's thread.

  bool has_new_request() const { return request_is_new_; }
  std::optional<SnapshotRequest> TakeRequest() {
    const MutexLock lock(mutex_);
    request_is_new_ = false;
    return request_;
  }
  bool has_new_refill() const { return refill_is_new_; }
  Refill TakeRefill() {
    const MutexLock lock(mutex_);
    refill_is_new_ = false;
    return refill_;
  }
  // Call it before looking for work. The next Nudge stops the token.
  std::stop_token Listen() {
    const MutexLock lock(mutex_);
    if (nudge_.stop_requested()) nudge_ = {};
    return nudge_.get_token();
  }

 private:
  Mutex mutex_;
  std::optional<SnapshotRequest> request_ GUARDED_BY(mutex_);
  std::atomic<bool> request_is_new_ = false;
  Refill refill_ GUARDED_BY(mutex_);
  std::atomic<bool> refill_is_new_ = false;
  std::stop_source nudge_ GUARDED_BY(mutex_);
};

}  // namespace millrace::snapshot
