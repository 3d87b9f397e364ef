#pragma once

#include <atomic>
#include <stop_token>

#include "base/mutex.h"
#include "proto/snapshot.h"

namespace millrace::snapshot {

// How other threads reach a stream's loader, while that may be waiting for the source.
class SnapshotRequests {
 public:
  void SetOrder(const std::optional<SnapshotRequest>& order) {
    MutexLock lock(mutex_);
    if (order_ == order) return;
    order_ = order;
    order_is_new_ = true;
    lock.unlock();
    Nudge();
  }

  void SetRefill(Refill refill) {
    MutexLock lock(mutex_);
    if (refill_.id == refill.id) return;
    refill_ = std::move(refill);
    refill_is_new_ = true;
    lock.unlock();
    Nudge();
  }

  void Nudge() {
    const MutexLock lock(mutex_);
    nudge_.request_stop();
  }

  // The rest is for the loader.

  bool has_new_order() const { return order_is_new_; }
  std::optional<SnapshotRequest> TakeOrder() {
    const MutexLock lock(mutex_);
    order_is_new_ = false;
    return order_;
  }
  bool has_new_refill() const { return refill_is_new_; }
  Refill TakeRefill() {
    const MutexLock lock(mutex_);
    refill_is_new_ = false;
    return refill_;
  }
  // To be called before looking for work. The next nudge stops the token.
  std::stop_token Listen() {
    const MutexLock lock(mutex_);
    if (nudge_.stop_requested()) nudge_ = {};
    return nudge_.get_token();
  }

 private:
  Mutex mutex_;
  std::optional<SnapshotRequest> order_ GUARDED_BY(mutex_);
  std::atomic<bool> order_is_new_ = false;
  Refill refill_ GUARDED_BY(mutex_);
  std::atomic<bool> refill_is_new_ = false;
  std::stop_source nudge_ GUARDED_BY(mutex_);
};

}  // namespace millrace::snapshot
