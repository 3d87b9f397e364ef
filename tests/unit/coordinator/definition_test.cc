#include "coordinator/definition.h"

#include "coordinator/zk_cursor_store.h"
#include "tests/support/contender.h"
#include "tests/support/expect_error.h"
#include "tests/unit/coordinator/records.h"

namespace millrace::coordinator {
namespace {

Definition Filtering(const std::string& tables) { return {{"filter", tables}}; }

class Definitions : public ::testing::Test {
 protected:
  // As a node that has just started. Gives the current definition.
  Definition Start(const std::string& address, const Definition& files) {
    return DefinitionStore(zk_, paths_).Join({address, address}, files).current;
  }
  DefinitionRecord Stored() { return DefinitionStore(zk_, paths_).Load(); }

  const Definition first_ = Filtering("first");
  const Definition second_ = Filtering("second");
  const Definition third_ = Filtering("third");
  const Definition publishing_ = {{kModeKey, "kafka"}};
  testing::FakeEnsemble ensemble_;
  testing::FakeZkClient zk_{ensemble_};
  const ZkPaths paths_{"example"};
};

TEST_F(Definitions, AChangeRollsThroughTheNodes) {
  Start("a", first_);
  Start("b", first_);
  EXPECT_EQ(Start("a", second_), second_);
  EXPECT_EQ(Start("b", first_), second_);
  EXPECT_EQ(Stored().Staleness("b"),
            "the files of b are stale: they hold revision 1 of the definition, and the cluster "
            "goes by revision 2, which differs in filter");
  EXPECT_EQ(Start("b", second_), second_);
  EXPECT_EQ(Stored().revision, 2);
  EXPECT_FALSE(Stored().Staleness("a") || Stored().Staleness("b"));
}

TEST_F(Definitions, ANewNodeWithOldFilesIsStale) {
  Start("a", first_);
  Start("a", second_);
  EXPECT_EQ(Start("b", first_), second_);
  EXPECT_EQ(Start("b", first_), second_);
}

TEST_F(Definitions, FilesThatGoBackAreARollback) {
  for (const Definition& files : {first_, second_}) {
    Start("a", files);
    Start("b", files);
  }
  EXPECT_EQ(Start("a", first_), first_);
  EXPECT_EQ(Stored().revision, 3);
  EXPECT_EQ(Start("b", second_), first_);
  EXPECT_EQ(Start("a", second_), second_);
  EXPECT_FALSE(Stored().Staleness("b"));
}

TEST_F(Definitions, ANodeIsKnownByItsNameWhateverItsAddress) {
  const auto start = [this](const Member& member, const Definition& files) {
    return DefinitionRecord(DefinitionStore(zk_, paths_).Join(member, files));
  };
  start({"stale", "1"}, first_);
  start({"pod", "2"}, first_);
  EXPECT_TRUE(start({"pod", "3"}, second_).Staleness("1"));
  EXPECT_FALSE(start({"stale", "4"}, first_).Staleness("1"));
  EXPECT_EQ(start({"new", "3"}, first_).current, second_);
  EXPECT_TRUE(Stored().Staleness("3"));
  EXPECT_EQ(start({"pod", "5"}, first_).current, first_);
}

TEST_F(Definitions, ANodeWaitsWhileItsNameIsInUse) {
  testing::FakeZkClient other(ensemble_);
  DefinitionStore(other, paths_).Join({"pod", "1"}, second_);
  DefinitionStore twin(zk_, paths_);
  const auto join = [&] { twin.Join({"pod", "2"}, first_); };
  EXPECT_THAT(join, testing::Fails(ErrorKind::kUnavailable, "need their own millrace.node.name"));
  EXPECT_EQ(Stored().current, second_);
  other.Commit({{Op::Kind::kDelete, paths_.candidate("1")}});
  join();
  EXPECT_EQ(Stored().current, first_);
}

TEST_F(Definitions, FilesAreOfferedOnlyAtTheStart) {
  DefinitionStore running(zk_, paths_);
  running.Join({"a", "a"}, first_);
  Start("a", second_);
  EXPECT_EQ(running.Join({"a", "a"}, first_).current, second_);
}

TEST_F(Definitions, AChangeThatWasRolledBackCanComeAgainThroughAnyNode) {
  Start("b", first_);
  for (const Definition& files : {first_, second_, first_}) Start("a", files);
  EXPECT_FALSE(Stored().Staleness("b"));
  EXPECT_EQ(Start("b", second_), second_);
}

TEST_F(Definitions, ANodeThatCatchesUpRollsNothingBack) {
  Start("b", first_);
  for (const Definition& files : {first_, second_, first_, third_}) Start("a", files);
  EXPECT_EQ(Start("b", second_), third_);
  EXPECT_EQ(Start("b", first_), third_);
}

TEST_F(Definitions, AnEditOfStaleFilesUndoesNothingThatTheyHaveMissed) {
  Start("a", first_);
  Start("b", first_);
  const Definition masked = {{"filter", "first"}, {"mask", "ssn"}};
  Start("a", masked);
  EXPECT_EQ(Start("b", second_), masked);
  EXPECT_EQ(Start("b", third_), masked);
  const Definition both = {{"filter", "second"}, {"mask", "ssn"}};
  EXPECT_EQ(Start("b", both), both);
}

TEST_F(Definitions, OnlyANodeOfThePresentModeChangesIt) {
  Start("a", first_);
  EXPECT_EQ(Start("stray", publishing_), first_);
  EXPECT_EQ(Start("stray", {{kModeKey, "kafka"}, {"filter", "other"}}), first_);
  EXPECT_EQ(Stored().Staleness("stray"),
            "the files of stray are stale: they hold a definition that was not taken, and the "
            "cluster goes by revision 1, which differs in canal.serverMode, filter");
  EXPECT_EQ(Start("a", publishing_), publishing_);
  EXPECT_EQ(Start("tcp", second_), publishing_);
}

TEST_F(Definitions, TwoNodesThatJoinAtOnceAreBothNoted) {
  testing::FakeZkClient other(ensemble_);
  Start("a", first_);
  other.in_transit = [this, came = false](auto, const std::vector<Op>& ops) mutable {
    if (!ops.empty() && !std::exchange(came, true)) Start("a", second_);
    return true;
  };
  EXPECT_EQ(DefinitionStore(other, paths_).Join({"b", "b"}, first_).current, second_);
  EXPECT_EQ(Stored().nodes.size(), 2);
}

TEST_F(Definitions, ARunningStaleNodeRestoresALostDefinition) {
  DefinitionStore stale(zk_, paths_);
  stale.Join({"b", "b"}, first_);
  Start("a", second_);
  const DefinitionRecord before = stale.Join({"b", "b"}, first_);
  zk_.Commit({{Op::Kind::kDelete, paths_.definition()}});
  stale.Join({"b", "b"}, first_);
  EXPECT_EQ(Stored(), before);
}

TEST_F(Definitions, ARunningNodeMendsARecordThatWasBegunAnew) {
  DefinitionStore stale(zk_, paths_);
  const auto after_restart_with = [&](const Definition& files) {
    zk_.Commit({{Op::Kind::kDelete, paths_.definition()}});
    Start("a", files);
    return stale.Join({"b", "b"}, first_).current;
  };
  stale.Join({"b", "b"}, first_);
  Start("a", second_);
  stale.Join({"b", "b"}, first_);
  EXPECT_EQ(after_restart_with(second_), second_);
  EXPECT_EQ(after_restart_with(first_), second_);
  EXPECT_EQ(after_restart_with(third_), third_);
  EXPECT_EQ(Stored().revision, 3);
}

TEST_F(Definitions, ADefinitionAloneIsNoRecordOfARun) {
  Start("a", first_);
  ensemble_.Put(paths_.installation(), "0123456789abcdef");
  EXPECT_FALSE(ZkCursorStore(zk_, "example", {}).Load());
}

TEST_F(Definitions, OnlyAnOperatorWritesOverADamagedOne) {
  ensemble_.Put(paths_.definition(), "{");
  EXPECT_THAT([&] { Start("a", first_); }, FailsAsDamaged(ErrorKind::kCorrupt, "definition set"));
  DefinitionStore(zk_, paths_).Set(second_);
  EXPECT_EQ(Stored().current, second_);

  ensemble_.Put(paths_.definition(), R"({"version":2})");
  EXPECT_THAT([&] { DefinitionStore(zk_, paths_).Set(first_); },
              FailsAsDamaged(ErrorKind::kRefused, "run the release that wrote it"));
}

// Every later release has to read this text, and to give the same digest.
TEST_F(Definitions, ReadsFormat1) {
  const std::string digest = "fce7b753f0eda32d6e6c3a3c";
  ensemble_.Put(paths_.definition(), R"({"nodes":{"a":{"address":"a:1","digest":")" + digest +
                                         R"(","marks":{"filter":"m"},"revision":4}},)" +
                                         R"("revision":4,"revisions":{")" + digest +
                                         R"(":4},"values":{"filter":"first"},"version":1})");
  EXPECT_EQ(
      Stored(),
      (DefinitionRecord{4, first_, {{digest, 4}}, {{"a", {"a:1", digest, {{"filter", "m"}}, 4}}}}));
  EXPECT_EQ(DigestOf(first_), digest);
}

}  // namespace
}  // namespace millrace::coordinator
