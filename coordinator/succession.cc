#include "coordinator/succession.h"

#include "base/error.h"
#include "base/text.h"
#include "coordinator/record_json.h"

namespace millrace::coordinator {
namespace {

// A candidate's node is empty if it is Canal's.
Answer ParseAnswer(const std::string& text) try {
  const auto json = nlohmann::json::parse(text);
  return {json.value("question", -1), json.value("unfit", ""), json.value("outputs", false)};
} catch (const nlohmann::json::exception&) {
  return {};
}

void RequireStandby(const Candidates& standbys, const std::string& successor) {
  std::vector<std::string> descriptions;
  for (const auto& [address, answer] : standbys) {
    if (answer.unfit.empty() && (successor.empty() || successor == address)) return;
    descriptions.push_back(answer.unfit.empty()
                               ? address
                               : fmt::format("{}, which cannot serve ({})", address, answer.unfit));
  }
  Fail(ErrorKind::kRefused, "{} can take over; the standbys are: {}",
       successor.empty() ? "no node" : "no standby named " + successor,
       descriptions.empty() ? "none" : Join(descriptions, "; "));
}

}  // namespace

Candidates ReadCandidates(ZkClient& zk, const ZkPaths& paths) {
  Candidates candidates;
  for (const std::string& address : zk.Children(paths.candidates())) {
    if (const std::optional<Znode> node = zk.Get(paths.candidate(address), Watch::kNo)) {
      candidates[address] = ParseAnswer(node->data);
    }
  }
  return candidates;
}

std::vector<std::string> OutdatedCandidates(ZkClient& zk, const ZkPaths& paths) {
  std::vector<std::string> addresses;
  for (const auto& [address, answer] : ReadCandidates(zk, paths)) {
    if (!answer.knows_outputs) addresses.push_back(address);
  }
  return addresses;
}

int32_t AskStandbys(ZkClient& zk, const ZkPaths& paths, Term& term) {
  term.Write({{Op::Kind::kSet, paths.question()}});
  return zk.Get(paths.question(), Watch::kNo).value_or(Znode()).version;
}

int32_t LatestQuestion(ZkClient& zk, const ZkPaths& paths) {
  return zk.Get(paths.question(), Watch::kYes).value_or(Znode()).version;
}

void Reply(ZkClient& zk, const ZkPaths& paths, const std::string& address, const Answer& answer) {
  const nlohmann::json json = {
      {"question", answer.question}, {"unfit", answer.unfit}, {"outputs", true}};
  zk.Commit({{Op::Kind::kSet, paths.candidate(address), JsonText(json)}});
}

std::string RequestSwitchover(ZkClient& zk, const ZkPaths& paths, const std::string& successor) {
  const std::optional<Znode> epoch = zk.Get(paths.epoch(), Watch::kNo);
  const std::optional<Znode> node = zk.Get(paths.running(), Watch::kNo);
  if (!node) Fail(ErrorKind::kRefused, "it has no leader");
  const std::string leader = Running::Parse(node->data).address;
  Candidates standbys = ReadCandidates(zk, paths);
  standbys.erase(leader);
  RequireStandby(standbys, successor);
  std::vector<Op> ops = {
      {Op::Kind::kSet, paths.running(), Running{leader, false, successor}.ToText(), node->version}};
  if (epoch) ops.push_back({Op::Kind::kCheck, paths.epoch(), "", epoch->version});
  if (zk.Commit(ops)) Fail(ErrorKind::kRefused, "its leader has changed just now");
  return leader;
}

std::vector<Lead> ReadLeads(ZkClient& zk) {
  std::vector<Lead> leads;
  for (const std::string& destination : zk.Children(kDestinationsPath)) {
    const ZkPaths paths(destination);
    const std::optional<Znode> running = zk.Get(paths.running(), Watch::kNo);
    if (!running) continue;
    Lead& lead = leads.emplace_back(Lead{destination, Running::Parse(running->data).address});
    for (const auto& [address, answer] : ReadCandidates(zk, paths)) {
      if (address != lead.leader && answer.IsYesTo(0)) lead.standbys.push_back(address);
    }
  }
  return leads;
}

std::map<std::string, std::string> PlanBalance(const std::vector<Lead>& leads) {
  std::map<std::string, int> loads;
  for (const Lead& lead : leads) ++loads[lead.leader];
  std::map<std::string, std::string> moves;
  while (true) {
    const Lead* best = nullptr;
    std::string taker;
    int best_gap = 1;
    for (const Lead& lead : leads) {
      if (moves.contains(lead.destination)) continue;
      for (const std::string& standby : lead.standbys) {
        const int gap = loads[lead.leader] - loads[standby];
        if (gap > best_gap) std::tie(best, taker, best_gap) = std::tuple(&lead, standby, gap);
      }
    }
    if (best == nullptr) return moves;
    --loads[best->leader];
    ++loads[taker];
    moves[best->destination] = taker;
  }
}

}  // namespace millrace::coordinator
