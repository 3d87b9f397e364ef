#include "server/cluster/handover_policy.h"

#include <gmock/gmock.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "tests/support/contender.h"

namespace millrace::cluster {
namespace {

using namespace std::chrono_literals;
using coordinator::Time;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// A node that drives its election and deputies as a candidacy does.
struct Member : testing::Contender {
  Member(testing::FakeEnsemble& servers, const std::string& name)
      : Contender(servers, name), policy(zk, election.paths(), name, [this] {
          const bool found = able;
          const std::lock_guard wait(probe_mutex);
          return found ? "" : "no route";
        }) {}

  std::optional<HandoverPolicy::Handover> Act() {
    Step();
    const bool leads = election.term() != nullptr;
    if (std::exchange(led, leads) != leads) policy.Reset();
    if (leads) return policy.Lead(*election.term(), !able || troubled);
    if (!election.running().address.empty()) policy.StandBy();
    return std::nullopt;
  }

  // Until a probe that it starts has ended, so that no outcome depends on that thread's speed.
  std::optional<HandoverPolicy::Handover> ActAndFinish() {
    std::optional<HandoverPolicy::Handover> handover = Act();
    while (!handover && policy.busy() && !offers && !election.running().address.empty()) {
      std::this_thread::yield();
      handover = Act();
    }
    return handover;
  }

  std::atomic<bool> able = true;
  bool troubled = false;  // By something that its probe does not find.
  bool offers = false;    // It is then busy without a probe.
  bool stuck = false;
  bool led = false;
  std::mutex probe_mutex;  // Held to make a probe slow.
  HandoverPolicy policy;
};

class HandoverPolicyTest : public ::testing::Test {
 protected:
  HandoverPolicyTest() {
    a_.Win();
    Pass(1s);
  }

  // Gives the successors of the handovers within that time.
  std::vector<std::string> Pass(Time time) {
    std::vector<std::string> successors;
    for (const Time end = ensemble_.now() + time; ensemble_.now() < end; ensemble_.Advance(100ms)) {
      for (Member* member : {&a_, &b_, &c_}) {
        if (member->stuck) continue;
        if (const std::optional<HandoverPolicy::Handover> handover = member->ActAndFinish()) {
          successors.push_back(handover->successor);
          member->election.Release(handover->successor);
          member->offers = false;
        }
      }
    }
    return successors;
  }

  void Offer(const std::string& successor) {
    a_.offers = true;
    a_.policy.Offer(successor);
  }

  testing::FakeEnsemble ensemble_;
  Member a_{ensemble_, "a"};
  Member b_{ensemble_, "b"};
  Member c_{ensemble_, "c"};
};

TEST_F(HandoverPolicyTest, YieldsOnceToTheNodeThatCanServe) {
  a_.able = b_.able = false;
  EXPECT_THAT(Pass(3s), ElementsAre("c"));
  EXPECT_TRUE(c_.election.term());
  a_.able = true;
  EXPECT_THAT(Pass(60s), IsEmpty());
}

TEST_F(HandoverPolicyTest, StaysWhileNoNodeCanServeThoughAllOnceSaidYes) {
  a_.able = b_.able = c_.able = false;
  EXPECT_THAT(Pass(60s), IsEmpty());
  b_.able = true;
  EXPECT_THAT(Pass(3s), ElementsAre("b"));
}

TEST_F(HandoverPolicyTest, StaysWhenTheSourceReturnsForAll) {
  for (Time outage = 100ms; outage < 5s; outage += 100ms) {
    a_.able = b_.able = c_.able = false;
    EXPECT_THAT(Pass(outage), IsEmpty());
    a_.able = b_.able = c_.able = true;
    a_.troubled = true;  // Its streams take a while to try again.
    EXPECT_THAT(Pass(3s), IsEmpty());
    a_.troubled = false;
    EXPECT_THAT(Pass(1s), IsEmpty());
  }
}

TEST_F(HandoverPolicyTest, DoesNotPassOnATroubleThatEveryLeaderWouldHave) {
  a_.troubled = b_.troubled = c_.troubled = true;
  EXPECT_THAT(Pass(60s), IsEmpty());
}

TEST_F(HandoverPolicyTest, BearsShortTroublesHoweverMany) {
  for (int i = 0; i < 20; ++i) {
    a_.able = false;
    EXPECT_THAT(Pass(1500ms), IsEmpty());
    a_.able = true;
    EXPECT_THAT(Pass(200ms), IsEmpty());
  }
}

TEST_F(HandoverPolicyTest, AnAnswerFromBeforeTheTroubleDoesNotCount) {
  b_.stuck = c_.stuck = true;
  a_.able = false;
  EXPECT_THAT(Pass(30s), IsEmpty());
}

TEST_F(HandoverPolicyTest, ASlowStandbysAnswerCountsAfterFurtherQuestions) {
  a_.able = c_.able = false;
  b_.stuck = true;
  Pass(2s);
  {
    const std::lock_guard slow(b_.probe_mutex);
    b_.Act();
    ASSERT_TRUE(b_.policy.busy());
    EXPECT_THAT(Pass(5s), IsEmpty());
  }
  const coordinator::ZkPaths& paths = b_.election.paths();
  while (!coordinator::ReadCandidates(b_.zk, paths)["b"].IsYesTo(1)) b_.Act();
  EXPECT_THAT(Pass(2s), ElementsAre("b"));
}

TEST_F(HandoverPolicyTest, AnUnfitStandbySaysWhenItHasRecovered) {
  b_.able = false;
  Offer("b");
  Pass(1s);
  const auto unfit = [this] {
    return coordinator::ReadCandidates(b_.zk, b_.election.paths()).at("b").unfit;
  };
  EXPECT_EQ(unfit(), "no route");
  a_.policy.Reset();
  b_.able = true;
  Pass(5s);
  EXPECT_EQ(unfit(), "");
}

TEST_F(HandoverPolicyTest, AnOfferNeedsAFreshYesAndLapses) {
  b_.able = false;
  Offer("b");
  EXPECT_THAT(Pass(11s), IsEmpty());
  b_.able = true;
  EXPECT_THAT(Pass(20s), IsEmpty());
  Offer("b");
  EXPECT_THAT(Pass(1s), ElementsAre("b"));
}

}  // namespace
}  // namespace millrace::cluster
