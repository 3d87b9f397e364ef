#pragma once

#include <ctime>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "coordinator/status.h"
#include "server/tcp/consumer_service.h"

namespace millrace::destination {

// Presence knows which clients have a connection, and when each last asked. The Destination owns
// it. Any thread may call, and no call blocks.
class Presence {
 public:
  void Note(int16_t client_id, const tcp::Peer& peer) {
    const std::shared_ptr<const std::string> address = peer.lock();
    if (!address) return;
    const MutexLock lock(mutex_);
    Client& client = clients_[client_id];
    client.last_request = std::time(nullptr);
    if (client.last_peer == *address && client.connections.back().lock() == address) return;
    client.last_peer = *address;
    std::erase_if(client.connections,
                  [&](const auto& each) { return each.expired() || each.lock() == address; });
    client.connections.push_back(peer);
  }

  void Describe(int16_t client_id, coordinator::ConsumerStatus& status) const {
    const MutexLock lock(mutex_);
    status.connected = false;
    if (const auto found = clients_.find(client_id); found != clients_.end()) {
      status.last_request = found->second.last_request;
      status.peer = found->second.last_peer;
      for (const auto& connection : found->second.connections) {
        const std::shared_ptr<const std::string> address = connection.lock();
        if (!address) continue;
        status.connected = true;
        status.peer = *address;
      }
    }
    if (status.state == coordinator::ConsumerState::kReading && !*status.connected)
      status.state = coordinator::ConsumerState::kDisconnected;
  }

 private:
  struct Client {
    std::vector<tcp::Peer> connections;  // The last one asked last.
    std::string last_peer;
    std::time_t last_request = 0;
  };

  mutable Mutex mutex_;
  std::map<int16_t, Client> clients_ GUARDED_BY(mutex_);
};

}  // namespace millrace::destination
