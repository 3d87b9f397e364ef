#pragma once

#include <functional>
#include <memory>

#include "coordinator/term.h"

namespace millrace::coordinator {

// One node's part in choosing the leader of one destination. It has no thread, and neither waits
// nor reads a clock of its own. Any call may throw what the keeper throws, and may be repeated.
class Election {
 public:
  // `keeper` must outlive it and its terms.
  Election(ZkClient& zk, const std::string& destination, std::string address);

  // Registers the node; then renews its term, with `status` for others to read, or claims a vacant
  // lead in its turn. Call again when a watch fires, or after the time that is returned.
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
  // As last seen; it has no address while the lead is vacant.
  const Running& running() const { return running_; }
  // Another session has registered this address, and is being waited out.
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
