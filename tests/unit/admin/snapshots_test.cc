#include "server/admin/snapshots.h"

#include "server/admin/repairer.h"
#include "server/destination/definition.h"
#include "server/history/key_cipher.h"
#include "tests/unit/admin/fixture.h"

namespace millrace::admin {
namespace {

class Snapshots : public AdminTest {
 protected:
  Snapshots() { Subscribe(1, CursorAt(At(100))); }

  std::optional<SnapshotRequest>& request() { return stored_.consumers.at(1).snapshot; }

  static SnapshotRequest Decrypted(AdminContext& context, const SnapshotRequest& encrypted) {
    return history::KeyCipher(context.schemas().store(), "example").Decrypted(encrypted);
  }
};

TEST_F(Snapshots, AConsumerHasOneAtATime) {
  AdminContext context = Open();
  const uint64_t number = RequestSnapshot(context, 1, {.tables = "a\\.b"});
  EXPECT_NE(number, SnapshotRequest::kInitial);
  EXPECT_THAT([&] { RequestSnapshot(context, 1, {}); }, Fails(ErrorKind::kRefused, "under way"));
  EXPECT_EQ(request(), (SnapshotRequest{.number = number, .tables = "a\\.b"}));
}

TEST_F(Snapshots, AClientWithoutACursorGetsNone) {
  AdminContext context = Open();
  const auto refused = Fails(ErrorKind::kRefused, "let it subscribe first");
  EXPECT_THAT([&] { RequestSnapshot(context, 2, {}); }, refused);
  EXPECT_THAT([&] { StartSnapshot(context, 2, {.tables = ".*"}); }, refused);
  EXPECT_THAT([&] { ListSnapshots(context, 2); }, refused);
}

TEST_F(Snapshots, OneNeedsTables) {
  AdminContext context = Open();
  EXPECT_THAT([&] { StartSnapshot(context, 1, {}); }, Fails(ErrorKind::kInvalid, "--tables"));
}

TEST_F(Snapshots, NoneIsTakenWhileTheServerRunsAnotherFilter) {
  stored_.settings = destination::DefiningValues(settings_);
  settings_.filter.tables = "shop\\..*";
  AdminContext context = Open();
  EXPECT_THAT([&] { RequestSnapshot(context, 1, {}); },
              Fails(ErrorKind::kRefused, "has not taken in this canal.instance.filter.regex"));

  stored_.settings = destination::DefiningValues(settings_);
  EXPECT_NO_THROW(RequestSnapshot(context, 1, {}));
}

TEST_F(Snapshots, RowValuesAreStoredEncryptedAndKeysInOrder) {
  AdminContext context = Open();
  RequestSnapshot(context, 1, {.where = "name = 'Alice'", .keys = {"b", "a"}});
  EXPECT_THAT(request()->where, ::testing::Not(HasSubstr("Alice")));
  EXPECT_EQ(Decrypted(context, *request()).where, "name = 'Alice'");
  EXPECT_THAT(Decrypted(context, *request()).keys, ElementsAre("a", "b"));
}

TEST_F(Snapshots, ARequestRestartsOnlyTheStreamOfAnExactConsumer) {
  Subscribe(2, CursorAt(At(100))).exact = true;
  AdminContext context = Open();
  RequestSnapshot(context, 1, {});
  RequestSnapshot(context, 2, {});
  EXPECT_FALSE(stored_.WasEditedSince(context.record(), 1));
  EXPECT_TRUE(stored_.WasEditedSince(context.record(), 2));
}

TEST_F(Snapshots, OneCanBePausedResumedAtAnotherRateAndCancelled) {
  Subscribe(2, CursorAt(At(100)));
  AdminContext context = Open();
  RequestSnapshot(context, 1, {.rate = 10});

  ControlSnapshot(context, 1, SnapshotAction::kPause, std::nullopt);
  EXPECT_EQ(request()->rate, 10);
  EXPECT_EQ(ListSnapshots(Open(), std::nullopt).at(1)->state, coordinator::SnapshotState::kPaused);
  EXPECT_THAT(ListSnapshots(Open(), 2),
              ElementsAre(::testing::Pair(2, ::testing::Eq(std::nullopt))));

  ControlSnapshot(context, 1, SnapshotAction::kResume, 0);
  EXPECT_FALSE(request()->paused);
  EXPECT_EQ(request()->rate, 0);

  const auto cancel = [&] { ControlSnapshot(context, 1, SnapshotAction::kCancel, std::nullopt); };
  cancel();
  EXPECT_THAT(cancel, Fails(ErrorKind::kRefused, "no snapshot under way"));
}

class Repairs : public Snapshots {
 protected:
  using Outcome = Repairer::Outcome;
  enum class Server { kFinishes, kCancels, kIsAway };

  Outcome Repair(Server server = Server::kFinishes) {
    AdminContext context = Open();
    return Repairer(context, 1, std::chrono::seconds(0),
                    [&] {
                      if (server == Server::kIsAway) return stored_;
                      sent_.push_back(Decrypted(context, *request()));
                      stored_.consumers.at(1).cursor->snapshot =
                          SnapshotProgress{request()->number, server == Server::kFinishes};
                      request().reset();
                      return stored_;
                    })
        .Repair(table_);
  }

  verify::TableReport table_{
      .source = {"shop", "orders"}, .rows = 50, .differences = {{.packed_key = "k"}}};
  std::vector<SnapshotRequest> sent_;
};

TEST_F(Repairs, OnlyTheDifferingKeysAreSentAgain) {
  EXPECT_EQ(Repair(), Outcome::kSentKeys);
  ASSERT_EQ(sent_.size(), 1);
  EXPECT_EQ(sent_[0].repaired, QualifiedName("shop", "orders"));
  EXPECT_THAT(sent_[0].keys, ElementsAre("k"));
}

TEST_F(Repairs, ManyKeysAreSplitIntoRequestsThatFitZooKeeper) {
  table_.differences.assign(250, {.packed_key = std::string(1024, 'k')});
  Repair();
  ASSERT_EQ(sent_.size(), 3);
  EXPECT_EQ(sent_[0].keys.size() + sent_[1].keys.size() + sent_[2].keys.size(), 250);
}

TEST_F(Repairs, ATableWhoseRowsCannotBeNamedIsSentWhole) {
  table_.differences.clear();
  table_.is_repaired_whole = true;
  EXPECT_EQ(Repair(), Outcome::kNothingToRepair);
  table_.is_cut_short = true;
  EXPECT_EQ(Repair(), Outcome::kSentTable);
  ASSERT_EQ(sent_.size(), 1);
  EXPECT_EQ(sent_[0].expected_rows, 50);
}

TEST_F(Repairs, ATableThatTheConsumerDoesNotGetIsNotSent) {
  stored_.consumers.at(1).filter = "shop\\.users";
  EXPECT_EQ(Repair(), Outcome::kNotDelivered);
  EXPECT_EQ(stored_.edits, 0);
}

TEST_F(Repairs, ACancelledRepairIsNotTakenForDone) {
  EXPECT_THAT([&] { Repair(Server::kCancels); }, Fails(ErrorKind::kRefused, "cancelled"));
}

TEST_F(Repairs, ARepairThatIsNotTakenInTimeStaysRequested) {
  EXPECT_THAT([&] { Repair(Server::kIsAway); }, Fails(ErrorKind::kUnavailable, "within 0 s"));
  EXPECT_TRUE(request());
}

}  // namespace
}  // namespace millrace::admin
