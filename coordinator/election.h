#pragma once

#include <functional>
#include <memory>

#include "coordinator/term.h"

namespace millrace::coordinator {

// Election is one node's part in choosing one destination's leader. An ElectedRunner owns it, and
// calls it from one thread. It never sleeps, and takes the time from the ZkClient, so a simulation
// can drive it. Any call may throw what the ZkClient throws, and is then safe to repeat.
class Election {
 public:
  // `zk` must outlive the election and its terms.
  Election(ZkClient& zk, const std::string& destination, std::string address);

  // Registers the node. A leader then renews its term, and publishes `status`; a standby claims a
  // vacant lead when its turn comes. Call again when a watch fires, or after the returned time.
  Time Step(const std::function<std::string()>& status);
  // Ends the term. `successor`, if not empty, gets the first turn, and this node the last.
  void Release(const std::string& successor);
  // Withdraws the node, until the next Step.
  void Withdraw();
  // Makes the next Step renew, so that it publishes the status.
  void RenewSoon() { renew_at_ = {}; }

  // A node that is not eligible stays registered, and claims nothing.
  void set_eligible(bool eligible) { eligible_ = eligible; }

  const ZkPaths& paths() const { return paths_; }
  // Null unless this node has won; it may have ended since.
  const std::shared_ptr<Term>& term() const { return term_; }
  // The leader as last seen. Its address is empty while the lead is vacant.
  const Running& running() const { return running_; }
  // Whether another session has registered this address, so that this node waits for it to expire.
  bool address_is_taken() const { return address_is_taken_; }

 private:
  Time Lead(const std::function<std::string()>& status);
  Time StandBy();
  Time TurnAfter();
  void Claim();
  bool Vacate(const std::string& successor);

  ZkClient& zk_;
  const ZkPaths paths_;
  const std::string destination_;
  const std::string address_;
  std::shared_ptr<Term> term_;
  Running running_;
  bool address_is_taken_ = false;
  bool eligible_ = true;
  Time renew_at_{};
  std::optional<Time> vacant_since_;
};

}  // namespace millrace::coordinator
