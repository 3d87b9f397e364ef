#include "coordinator/status.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "coordinator/overview.h"
#include "coordinator/succession.h"
#include "coordinator/zk_cursor_store.h"
#include "tests/support/contender.h"
#include "tests/unit/coordinator/records.h"

namespace millrace::coordinator {
namespace {

LeaderStatus ServingStatus() {
  return {DestinationState::kServing,
          {},
          "db:3306",
          "tsdb-1",
          {"drift"},
          {{1001, {ConsumerState::kReading, {}, 4}}}};
}

TEST(LeaderStatus, SurvivesItsText) {
  LeaderStatus status = ServingStatus();
  status.problem.reason = "源";
  status.consumers[-2] = {ConsumerState::kBlocked, {"it was purged", Cause::kPurged}};
  EXPECT_EQ(LeaderStatus::Parse(status.ToText()), status);
}

TEST(LeaderStatus, OfTheFirstReleaseHasNoCause) {
  const LeaderStatus status = LeaderStatus::Parse(
      R"({"state":"blocked","reason":"why","source":"","history":"","warnings":[],"consumers":[]})");
  EXPECT_EQ(status.state, DestinationState::kBlocked);
  EXPECT_EQ(status.problem, (Problem{"why", Cause::kOther}));
}

TEST(LeaderStatus, WhatCannotBeReadIsStarting) {
  for (const char* text : {"", "{", "[]", R"({"state":"serving"})"}) {
    EXPECT_EQ(LeaderStatus::Parse(text), LeaderStatus()) << text;
  }
}

TEST(LeaderStatus, AlwaysFitsIntoOneWrite) {
  LeaderStatus status = ServingStatus();
  while (status.problem.reason.size() < 2'000'000)
    status.problem.reason += "源";  // It is cut within a character.
  for (int16_t id = 0; id < 500; ++id)
    status.consumers[id] = {ConsumerState::kBlocked, {std::string(9000, '\1')}};
  const std::string text = status.ToText();
  EXPECT_LT(text.size(), 1'000'000U);
  EXPECT_THAT(LeaderStatus::Parse(text).problem.reason, ::testing::StartsWith("源源"));
}

class OverviewTest : public ::testing::Test {
 protected:
  OverviewTest() {
    leader_.status = ServingStatus().ToText();
    ZkCursorStore(leader_.zk, "example", {}, leader_.Win()).Save(Version1Record());
  }

  nlohmann::json Destination() { return ReadDestination(reader_, "example"); }

  testing::FakeEnsemble ensemble_;
  const ZkPaths paths_{"example"};
  testing::Contender leader_{ensemble_, "a:1"};
  testing::FakeZkClient reader_{ensemble_};
};

TEST_F(OverviewTest, ShowsNodesLeadersAndAcknowledgedPositions) {
  ensemble_.Put("/otter/canal/cluster/a:1", "");
  ensemble_.Put("/otter/canal/cluster/b:1", "");
  Register(reader_, paths_.candidate("b:1"));
  Reply(reader_, paths_, "b:1", {0, "no route"});
  ZkPaths("other").Create(reader_);
  EXPECT_EQ(ReadOverview(reader_, "example"), nlohmann::json::parse(R"({
    "nodes": [{"address": "a:1", "leads": 1}, {"address": "b:1", "leads": 0}],
    "destinations": [{
      "name": "example", "state": "serving", "reason": "", "leader": "a:1", "term": 1,
      "revision": 0, "cause": "", "owner": "files", "paused": false,
      "source": "db:3306", "tsdb": "tsdb-1", "warnings": ["drift"], "accepted": "",
      "standbys": [{"address": "b:1", "unfit": "no route"}],
      "consumers": [
        {"clientId": -2, "filter": "", "state": "away", "reason": "", "lagSeconds": null,
         "name": "-2", "cause": "", "output": null,
         "connected": null, "peer": "", "lastRequest": null},
        {"clientId": 1001, "filter": "商店\\..*", "state": "reading", "reason": "", "lagSeconds": 4,
         "name": "1001", "cause": "", "output": null,
         "connected": null, "peer": "", "lastRequest": null,
         "file": "b.000002", "offset": 700, "timestamp": 1700000007, "schemaVersion": "second",
         "gtids": "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-7"}]}]})"));
  EXPECT_EQ(ReadOverview(reader_, "").at("destinations").size(), 2U);
}

TEST_F(OverviewTest, ADeposedLeadersStatusIsNotShown) {
  ASSERT_TRUE(ensemble_.Delete(paths_.running()));
  const nlohmann::json json = Destination();
  EXPECT_EQ(json.at("state"), "vacant");
  EXPECT_EQ(json.at("leader"), nullptr);
  EXPECT_EQ(json.at("source"), "");
}

TEST_F(OverviewTest, DamageIsShownAndNotThrown) {
  ensemble_.Put(paths_.cursor(1001), "{");
  EXPECT_EQ(Destination().at("consumers").at(1).at("state"), "blocked");
  ensemble_.Put(paths_.state(), "{");
  EXPECT_THAT(Destination().at("reason").get<std::string>(), ::testing::HasSubstr(paths_.state()));
}

TEST(LeaderStatus, OnlyTheLagOfAnAbsentConsumerMayDrift) {
  const auto with = [](ConsumerState state, int64_t lag) {
    return LeaderStatus{.consumers = {{1001, {state, {}, lag}}}};
  };
  EXPECT_TRUE(with(ConsumerState::kAway, 1000).IsCloseTo(with(ConsumerState::kAway, 1020)));
  EXPECT_FALSE(with(ConsumerState::kAway, 1000).IsCloseTo(with(ConsumerState::kAway, 1021)));
  EXPECT_FALSE(with(ConsumerState::kReading, 1000).IsCloseTo(with(ConsumerState::kReading, 1001)));
  EXPECT_FALSE(with(ConsumerState::kReading, 1000).IsCloseTo(with(ConsumerState::kAway, 1000)));
  EXPECT_FALSE(with(ConsumerState::kAway, 1000).IsCloseTo({}));
  EXPECT_FALSE(LeaderStatus().IsCloseTo(with(ConsumerState::kAway, 1000)));
}

}  // namespace
}  // namespace millrace::coordinator
