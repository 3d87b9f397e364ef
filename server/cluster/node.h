#pragma once

#include <map>
#include <memory>
#include <thread>

#include "base/mutex.h"
#include "coordinator/zookeeper.h"
#include "server/cluster/lease_renewer.h"
#include "server/destination/destination_runner.h"

namespace millrace::cluster {

class ElectedRunner;

// Node is this process as a member of the cluster: its ZooKeeper session, its registration, and the
// thread that spreads the leaders evenly. The `serve` command owns it, and it must outlive its
// runners. Any thread may call. It logs an outage of ZooKeeper, and registers again afterwards.
class Node {
 public:
  // Throws kInvalid if there is no address to register.
  Node(const config::ClusterSettings& settings, uint16_t port);

  std::shared_ptr<destination::DestinationRunner> MakeRunner(
      const config::DestinationSettings& settings);
  const std::string& address() const { return address_; }
  coordinator::ZooKeeper& zk() { return zk_; }

 private:
  void Run(const std::stop_token& stop);
  void Balance();

  const std::chrono::milliseconds balance_period_;
  const std::string address_;
  const std::string name_;
  coordinator::ZooKeeper zk_;
  LeaseRenewer leases_{zk_};
  Mutex mutex_;
  std::map<std::string, std::weak_ptr<ElectedRunner>> runners_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace millrace::cluster
