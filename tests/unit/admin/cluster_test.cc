#include "server/admin/cluster.h"

#include <nlohmann/json.hpp>

#include "coordinator/status.h"
#include "server/admin/definitions.h"
#include "tests/support/fake_zk_client.h"
#include "tests/unit/admin/fixture.h"

namespace millrace::admin {
namespace {

class Cluster : public AdminTest {
 protected:
  using Op = coordinator::Op;

  Cluster() {
    paths_.Create(zk_);
    for (const char* node : {"a:1", "b:1", "c:1"}) ensemble_.Put(paths_.candidate(node), "");
    Lead("a:1");
  }

  void Lead(const std::string& node, const std::string& problem = "") {
    using enum coordinator::DestinationState;
    ensemble_.Put(paths_.running(), coordinator::Running{node}.ToText());
    ensemble_.Put(
        paths_.leader(),
        coordinator::LeaderStatus{problem.empty() ? kServing : kBlocked, {problem}}.ToText());
  }

  Switchover SwitchTo(const std::string& successor, const std::string& taker,
                      const std::string& problem = "") {
    zk_.on_commit = [&](const std::vector<Op>&) { Lead(taker, problem); };
    return SwitchOver(zk_, "example", successor);
  }

  AdminContext WithFilter(const std::string& tables) {
    settings_.filter.tables = tables;
    return Open(coordinator::DefinitionStore(zk_, paths_));
  }

  uint32_t SetFilter(const std::string& tables) {
    AdminContext context = WithFilter(tables);
    PlanDefinition(context);
    return SetDefinition(context);
  }

  millrace::testing::FakeEnsemble ensemble_;
  millrace::testing::FakeZkClient zk_{ensemble_};
  const coordinator::ZkPaths paths_{"example"};
};

TEST_F(Cluster, AnUnknownDestinationIsAnsweredWithTheKnownOnes) {
  EXPECT_EQ(ReadStatus(zk_, "").at("destinations").at(0).at("leader"), "a:1");
  const auto unknown = Fails(ErrorKind::kInvalid, "no destination other; it has: example");
  EXPECT_THAT([&] { ReadStatus(zk_, "other"); }, unknown);
  EXPECT_THAT([&] { SwitchOver(zk_, "other", ""); }, unknown);
}

TEST_F(Cluster, ASwitchoverSucceedsOnceAnotherNodeServes) {
  const Switchover result = SwitchTo("", "b:1");
  EXPECT_TRUE(result.succeeded);
  EXPECT_EQ(result.old_leader, "a:1");
  EXPECT_EQ(result.leader, "b:1");
}

TEST_F(Cluster, ASwitchoverToTheLeaderWritesNothing) {
  const int64_t before = ensemble_.zxid();
  EXPECT_TRUE(SwitchTo("a:1", "b:1").succeeded);
  EXPECT_EQ(ensemble_.zxid(), before);
}

TEST_F(Cluster, ASwitchoverFailsIfTheWrongNodeOrABlockedOneTakesOver) {
  EXPECT_FALSE(SwitchTo("b:1", "c:1").succeeded);
  const Switchover blocked = SwitchTo("b:1", "b:1", "the binlog was purged");
  EXPECT_FALSE(blocked.succeeded);
  EXPECT_EQ(blocked.state, "blocked");
  EXPECT_EQ(blocked.problem, "the binlog was purged");
}

TEST_F(Cluster, ASwitchoverGivesUpIfNobodyTakesOver) {
  zk_.in_transit = [&](auto, const std::vector<Op>&) {
    ensemble_.Advance(std::chrono::seconds(1));
    return true;
  };
  EXPECT_THAT([&] { SwitchOver(zk_, "example", ""); }, Fails(ErrorKind::kRefused, "within 30 s"));
}

TEST_F(Cluster, APlannedDefinitionNamesTheKeysAndIsStoredOnlyWhenApplied) {
  EXPECT_EQ(SetFilter("a\\..*"), 1);
  AdminContext context = WithFilter("b\\..*");
  EXPECT_THAT(PlanDefinition(context).value().differing_keys,
              ElementsAre("canal.instance.filter.regex"));
  EXPECT_EQ(CompareDefinition(context).revision, 1);

  EXPECT_EQ(SetDefinition(context), 2);
  EXPECT_THAT(PlanDefinition(context).value().differing_keys, IsEmpty());
  EXPECT_EQ(SetDefinition(context), 2);
}

TEST_F(Cluster, OperationsGoByTheClustersDefinitionOnlyIfTheFilesAreAnOlderOne) {
  SetFilter("a\\..*");
  SetFilter("b\\..*");
  EXPECT_TRUE(WithFilter("a\\..*").Options().tables.Allows("b", "t"));
  EXPECT_FALSE(WithFilter("c\\..*").Options().tables.Allows("b", "t"));
  EXPECT_EQ(SetFilter("a\\..*"), 3) << "a rollback takes the files";
}

TEST_F(Cluster, ADamagedDefinitionCannotBeShownButCanBeReplaced) {
  ensemble_.Put(paths_.definition(), "{");
  AdminContext context = WithFilter("a\\..*");
  EXPECT_THAT([&] { CompareDefinition(context); }, Fails(ErrorKind::kCorrupt, ""));
  EXPECT_FALSE(PlanDefinition(context));
  SetDefinition(context);
  EXPECT_THAT(CompareDefinition(context).differing_keys, IsEmpty());
}

TEST_F(Cluster, ADefinitionNeedsAClusterAndValidFiles) {
  EXPECT_THAT([&] { SetFilter("("); }, Fails(ErrorKind::kInvalid, "("));
  EXPECT_FALSE(ensemble_.Find(paths_.definition()));
  AdminContext single = Open();
  EXPECT_THAT([&] { PlanDefinition(single); }, Fails(ErrorKind::kInvalid, "a single node"));
}

}  // namespace
}  // namespace millrace::admin
