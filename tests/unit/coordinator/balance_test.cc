#include <gmock/gmock.h>

#include "coordinator/succession.h"
#include "tests/support/contender.h"

namespace millrace::coordinator {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

TEST(PlanBalance, LeavesADifferenceOfOne) {
  EXPECT_THAT(PlanBalance({}), IsEmpty());
  EXPECT_THAT(PlanBalance({{"x", "a", {"b"}}, {"y", "a", {"b"}}, {"z", "b", {"a"}}}), IsEmpty());
}

TEST(PlanBalance, MovesADestinationOnlyToItsOwnStandby) {
  EXPECT_THAT(PlanBalance({{"x", "a"}, {"y", "a"}, {"z", "a", {"b"}}, {"zz", "a"}}),
              ElementsAre(Pair("z", "b")));
}

TEST(PlanBalance, SpreadsWithTheFewestMovesAndThenRests) {
  std::vector<Lead> leads;
  leads.reserve(100);
  for (int i = 0; i < 100; ++i) leads.push_back({std::to_string(i), "a", {"a", "b", "c"}});
  const std::map<std::string, std::string> moves = PlanBalance(leads);
  std::map<std::string, int> loads;
  for (Lead& lead : leads) {
    if (moves.contains(lead.destination)) lead.leader = moves.at(lead.destination);
    ++loads[lead.leader];
  }
  EXPECT_EQ(moves.size(), 66U);
  EXPECT_THAT(loads, ElementsAre(Pair("a", 34), Pair("b", 33), Pair("c", 33)));
  EXPECT_THAT(PlanBalance(leads), IsEmpty());
}

TEST(ReadLeads, CountsOnlyStandbysThatHaveSaidYes) {
  testing::FakeEnsemble ensemble;
  testing::Contender leader(ensemble, "a");
  leader.Win();
  const ZkPaths paths("example");
  ZkPaths("vacant").Create(leader.zk);
  for (const char* address : {"able", "silent", "unfit"}) {
    Register(leader.zk, paths.candidate(address));
  }
  Reply(leader.zk, paths, "a", {0, ""});
  Reply(leader.zk, paths, "able", {0, ""});
  Reply(leader.zk, paths, "unfit", {0, "no route"});
  EXPECT_THAT(ReadLeads(leader.zk), ElementsAre(Lead{"example", "a", {"able"}}));
}

}  // namespace
}  // namespace millrace::coordinator
