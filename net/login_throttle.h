#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <string>

#include "base/mutex.h"

namespace millrace::net {

// LoginThrottle delays the logins from an address that has failed lately. Correct logins wait too,
// or a quick answer would give a right guess away. Each port has one, and any thread may call it.
class LoginThrottle {
 public:
  using Clock = std::chrono::steady_clock;

  // Records a login, and returns how long the caller must delay its answer.
  std::chrono::milliseconds Delay(const std::string& address, bool failed, Clock::time_point now) {
    const MutexLock lock(mutex_);
    if (now >= sweep_at_) {
      std::erase_if(peers_,
                    [now](const auto& peer) { return now - peer.second.failed_at >= kMemory; });
      sweep_at_ = now + std::chrono::seconds(1);
    }
    const auto found = peers_.find(address);
    const int failures = found != peers_.end() ? found->second.failures : 0;
    if (failed && (failures > 0 || peers_.size() < kMostPeers)) {
      peers_[address] = {std::min(failures + 1, kMostDoublings + 1), now};
    }
    return failures == 0 ? std::chrono::milliseconds() : kFirstDelay * (1 << (failures - 1));
  }

 private:
  struct Peer {
    int failures = 0;
    Clock::time_point failed_at;
  };

  static constexpr std::chrono::milliseconds kFirstDelay{125};
  static constexpr int kMostDoublings = 4;
  static constexpr std::chrono::minutes kMemory{1};
  static constexpr size_t kMostPeers = 100'000;

  Mutex mutex_;
  std::map<std::string, Peer> peers_ GUARDED_BY(mutex_);
  Clock::time_point sweep_at_ GUARDED_BY(mutex_);
};

}  // namespace millrace::net
