#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordinator/term.h"

// These functions hand the lead from one running node to another. The leader first asks, and each
// standby answers whether it could serve, so that the lead never bounces between nodes that cannot.
// They keep no state, and throw what the ZkClient or the Term throws.

namespace millrace::coordinator {

struct Answer {
  int32_t question = -1;
  std::string unfit;  // Why the node could not serve; empty if it could.
  bool knows_outputs = false;

  bool IsYesTo(int32_t asked) const { return question >= asked && unfit.empty(); }
};

using Candidates = std::map<std::string, Answer>;  // By address.

Candidates ReadCandidates(ZkClient& zk, const ZkPaths& paths);
// The addresses of those that know neither outputs nor pauses: the first release's, and Canal's.
std::vector<std::string> OutdatedCandidates(ZkClient& zk, const ZkPaths& paths);

// Returns the question's number.
int32_t AskStandbys(ZkClient& zk, const ZkPaths& paths, Term& term);
// Returns the latest question's number, and sets a watch for the next question.
int32_t LatestQuestion(ZkClient& zk, const ZkPaths& paths);
void Reply(ZkClient& zk, const ZkPaths& paths, const std::string& address, const Answer& answer);

// Asks the leader to hand over, to `successor` unless that is empty, and returns the leader's
// address. Throws kRefused if there is no leader, or no such standby that may be fit to serve.
std::string RequestSwitchover(ZkClient& zk, const ZkPaths& paths, const std::string& successor);

// Who leads a destination, and who could.
struct Lead {
  std::string destination;
  std::string leader;
  std::vector<std::string> standbys;

  bool operator==(const Lead&) const = default;
};

// Lists all destinations that have a leader.
std::vector<Lead> ReadLeads(ZkClient& zk);

// Returns new leaders by destination, so that no leader has two more destinations than one of its
// standbys. All nodes get the same plan from the same leads.
std::map<std::string, std::string> PlanBalance(const std::vector<Lead>& leads);

}  // namespace millrace::coordinator
