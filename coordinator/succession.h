#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordinator/term.h"

// How the lead passes between living nodes. A leader asks first, and each standby answers whether
// it could serve, so that the lead never goes back and forth between nodes that cannot.

namespace millrace::coordinator {

struct Answer {
  int32_t question = -1;
  std::string unfit;  // Why the node could not serve; empty if it could.

  bool IsYesTo(int32_t asked) const { return question >= asked && unfit.empty(); }
};

using Candidates = std::map<std::string, Answer>;  // By address.

Candidates ReadCandidates(ZkClient& zk, const ZkPaths& paths);

// Returns the question's number.
int32_t AskStandbys(ZkClient& zk, const ZkPaths& paths, Term& term);
// Watches for the next one too.
int32_t LatestQuestion(ZkClient& zk, const ZkPaths& paths);
void Reply(ZkClient& zk, const ZkPaths& paths, const std::string& address, const Answer& answer);

// Asks the leader to hand over, to `successor` unless that is empty, and returns its address.
// Throws kRefused unless there is a leader and such a standby, which has not said that it is unfit.
std::string RequestSwitchover(ZkClient& zk, const ZkPaths& paths, const std::string& successor);

// Who leads a destination, and who could.
struct Lead {
  std::string destination;
  std::string leader;
  std::vector<std::string> standbys;

  bool operator==(const Lead&) const = default;
};

// Of all destinations that have a leader.
std::vector<Lead> ReadLeads(ZkClient& zk);

// New leaders by destination, after which no standby leads two fewer than a leader. All nodes get
// the same plan from the same leads.
std::map<std::string, std::string> PlanBalance(const std::vector<Lead>& leads);

}  // namespace millrace::coordinator
