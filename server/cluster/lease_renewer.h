#pragma once

#include <thread>

#include "base/mutex.h"
#include "base/threads.h"
#include "coordinator/term.h"

namespace millrace::cluster {

// LeaseRenewer is the thread that renews all of a node's leases together, so that the writes to
// ZooKeeper do not grow with its idle destinations. The Node owns it, and any thread may call. It
// only logs a failure: a lease that is not renewed runs out.
class LeaseRenewer {
 public:
  explicit LeaseRenewer(coordinator::ZkClient& zk)
      : zk_(zk), thread_(StartThread([this](const std::stop_token& stop) { Run(stop); })) {}

  void Keep(std::shared_ptr<coordinator::Term> term);  // Until it has ended.

 private:
  void Run(const std::stop_token& stop);

  coordinator::ZkClient& zk_;
  Mutex mutex_;
  std::vector<std::shared_ptr<coordinator::Term>> terms_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace millrace::cluster
