#include "coordinator/election.h"

#include "coordinator/succession.h"
#include "tests/support/contender.h"
#include "tests/support/expect_error.h"

namespace millrace::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::Contender;
using testing::Fails;
using testing::FakeZkClient;

class ElectionTest : public ::testing::Test {
 protected:
  testing::FakeEnsemble ensemble_;
  const ZkPaths paths_{"example"};
  Contender a_{ensemble_, "a:1"};
  Contender b_{ensemble_, "b:1"};
  std::shared_ptr<Term> term_ = a_.Win();
};

TEST_F(ElectionTest, WritesRunningAsCanalDoes) {
  EXPECT_EQ(ensemble_.Find("/otter/canal/destinations/example/running")->data,
            R"({"active":true,"address":"a:1"})");
}

TEST_F(ElectionTest, ATermIsOverThoughADeletedTreeGivesOutItsNumberAgain) {
  const std::function<void(const std::string&)> remove = [&](const std::string& path) {
    for (const std::string& child : b_.zk.Children(path)) remove(path + "/" + child);
    ASSERT_EQ(b_.zk.Commit({{Op::Kind::kDelete, path}}), std::nullopt);
  };
  remove(paths_.root());
  ASSERT_EQ(b_.Win()->number(), term_->number());
  EXPECT_THAT([&] { term_->Write({}); }, Fails(ErrorKind::kUnavailable, "is over"));
}

TEST_F(ElectionTest, TheLeaseCountsFromWhenTheWriteWasSent) {
  a_.zk.in_transit = [this](FakeZkClient::Leg, const std::vector<Op>&) {
    ensemble_.Advance(1s);
    return true;
  };
  ASSERT_TRUE(term_->Write({}));
  ensemble_.Advance(2s - 1ns);
  EXPECT_EQ(term_->gate(), Gate::kOpen);
  ensemble_.Advance(1ns);
  EXPECT_EQ(term_->gate(), Gate::kShut);
}

class ManyTermsTest : public ElectionTest {
 protected:
  ManyTermsTest() {
    for (int number = 0; number < 300; ++number) {
      Election election(a_.zk, "d" + std::to_string(number), "a:1");
      election.Step([] { return ""; });
      terms_.push_back(election.term());
    }
    a_.zk.on_commit = [this](const std::vector<Op>&) { ++writes_; };
    ensemble_.Advance(3s);
  }

  std::vector<size_t> Shut() const {
    std::vector<size_t> shut;
    for (size_t i = 0; i < terms_.size(); ++i) {
      if (terms_[i]->gate() == Gate::kShut) shut.push_back(i);
    }
    return shut;
  }

  std::vector<std::shared_ptr<Term>> terms_;
  int writes_ = 0;
};

TEST_F(ManyTermsTest, TwoWritesRenewThemAll) {
  EXPECT_TRUE(terms_[0]->is_overdue());
  Term::RenewAll(a_.zk, terms_);
  EXPECT_EQ(writes_, 2);
  EXPECT_FALSE(terms_[0]->is_overdue());
  ensemble_.Advance(4s - 1ns);
  EXPECT_THAT(Shut(), ::testing::IsEmpty());
  ensemble_.Advance(1ns);
  EXPECT_EQ(Shut().size(), terms_.size());
}

TEST_F(ManyTermsTest, OnlyThoseThatFailTheirChecksEnd) {
  ASSERT_EQ(b_.zk.Commit({{Op::Kind::kSet, ZkPaths("d0").epoch()}}), std::nullopt);
  ASSERT_TRUE(ensemble_.Delete(ZkPaths("d70").running()));
  ASSERT_TRUE(ensemble_.Delete(ZkPaths("d299").leader()));
  Term::RenewAll(a_.zk, terms_);
  EXPECT_THAT(Shut(), ::testing::ElementsAre(0, 70, 299));
  ensemble_.Advance(3s);
  EXPECT_THAT(Shut(), ::testing::ElementsAre(0, 70, 299));
}

TEST_F(ManyTermsTest, ALostAnswerRenewsNone) {
  a_.zk.in_transit = [](FakeZkClient::Leg leg, const std::vector<Op>&) {
    return leg == FakeZkClient::Leg::kRequest;
  };
  EXPECT_THAT([&] { Term::RenewAll(a_.zk, terms_); }, Fails(ErrorKind::kUnavailable, ""));
  ensemble_.Advance(1s);
  EXPECT_EQ(Shut().size(), terms_.size());
}

TEST_F(ElectionTest, TheTermOutlastsALossOfZooKeeperThatTheSessionSurvives) {
  a_.zk.SetLink(FakeZkClient::Link::kBroken);
  EXPECT_EQ(term_->gate(), Gate::kPaused);
  ensemble_.Advance(5s);
  EXPECT_EQ(term_->gate(), Gate::kShut);
  a_.zk.SetLink(FakeZkClient::Link::kUp);
  a_.Step();
  EXPECT_EQ(term_->gate(), Gate::kOpen);
}

TEST_F(ElectionTest, DeletingRunningLetsNobodyInBeforeTheLeaderHasStopped) {
  ASSERT_TRUE(ensemble_.Delete(paths_.running()));
  EXPECT_THAT([&] { b_.Win(); }, Fails(ErrorKind::kRefused, "not vacant"));
  a_.Step();
  EXPECT_TRUE(term_->ended());
  EXPECT_EQ(b_.Win()->number(), term_->number() + 1);
}

TEST_F(ElectionTest, TheNamedSuccessorGoesFirstEvenIfTheReleaseWasLost) {
  Contender c(ensemble_, "c:1");
  Contender* leader = &a_;
  for (Contender* successor : {&b_, &a_, &c, &b_, &c, &a_}) {
    for (Contender* each : {&a_, &b_, &c}) each->Step();
    const std::string name = successor == &a_ ? "a:1" : successor == &b_ ? "b:1" : "c:1";
    RequestSwitchover(c.zk, paths_, name);
    leader->zk.in_transit = [](FakeZkClient::Leg, const std::vector<Op>&) { return false; };
    EXPECT_THAT([&] { leader->election.Release(name); }, Fails(ErrorKind::kUnavailable, "reach"));
    leader->zk.in_transit = nullptr;
    leader->Step();
    for (Contender* each : {&a_, &b_, &c}) {
      if (each != successor) each->Step();
    }
    successor->Step();
    ASSERT_TRUE(successor->election.term()) << name;
    leader = successor;
  }
}

TEST_F(ElectionTest, ASwitchoverNeedsALeaderAndAStandbyThatIsNotUnfit) {
  const auto request = [this](const char* to) {
    return [this, to] { RequestSwitchover(b_.zk, paths_, to); };
  };
  EXPECT_THAT(request(""), Fails(ErrorKind::kRefused, "the standbys are: none"));
  b_.Step();
  EXPECT_THAT(request("c:1"), Fails(ErrorKind::kRefused, "no standby named c:1"));
  Reply(b_.zk, paths_, "b:1", {0, "no route"});
  EXPECT_THAT(request(""), Fails(ErrorKind::kRefused, "b:1, which cannot serve (no route)"));
  a_.election.Release("");
  EXPECT_THAT(request(""), Fails(ErrorKind::kRefused, "no leader"));
}

}  // namespace
}  // namespace millrace::coordinator
