#include "server/admin/cursors.h"

#include "tests/unit/admin/fixture.h"

namespace millrace::admin {
namespace {

using Effect = MovePlan::Effect;
using ::testing::Key;

class Cursors : public AdminTest {
 protected:
  MovePlan Plan(int16_t client_id, const Position& to) const {
    return PlanMoveTo(stored_, client_id, to, false);
  }

  static void Move(AdminContext& context, int16_t client_id, const Position& to) {
    StoreMove(context, client_id, CursorAt(to, "v2"), *context.Options().masks);
  }
};

TEST_F(Cursors, AListForOneClientLeavesOutTheOthersAndTheStart) {
  stored_.start = CursorAt(At(4));
  Subscribe(1, CursorAt(At(100)));
  Subscribe(2, CursorAt(At(200)));
  stored_.previous = {{1, At(10)}, {2, At(20)}};

  EXPECT_EQ(ListCursors(Open(), std::nullopt), stored_);
  const DestinationRecord one = ListCursors(Open(), 2);
  EXPECT_FALSE(one.start);
  EXPECT_THAT(one.consumers, ElementsAre(Key(2)));
  EXPECT_THAT(one.previous, ElementsAre(Key(2)));
  EXPECT_THAT([&] { ListCursors(Open(), 3); },
              Fails(ErrorKind::kRefused, "client 3 has no cursor"));
}

TEST_F(Cursors, OnOneServerOnlyAMoveForwardMaySkip) {
  Subscribe(1, CursorAt(At(200)));
  EXPECT_EQ(Plan(1, At(100)).effect, Effect::kReplays);
  EXPECT_FALSE(Plan(1, At(100)).MaySkip());
  EXPECT_FALSE(Plan(1, At(200)).MaySkip());
  EXPECT_EQ(Plan(1, At(201)).effect, Effect::kSkips);
  EXPECT_TRUE(Plan(1, At(201)).MaySkip());
}

TEST_F(Cursors, AMoveToAnotherServerWithoutGtidsMaySkip) {
  Subscribe(1, CursorAt(At(200)));
  const MovePlan plan = Plan(1, At(100, "another"));
  EXPECT_EQ(plan.effect, Effect::kIncomparable);
  EXPECT_TRUE(plan.MaySkip());
}

TEST_F(Cursors, WithGtidsAPlanNamesWhatIsReplayedAndWhatIsSkipped) {
  Subscribe(1, CursorAt({.gtids = Gtids("1-10")}));
  const MovePlan both = Plan(1, {.gtids = Gtids("1-7:12")});
  EXPECT_EQ(both.replayed, Gtids("8-10"));
  EXPECT_EQ(both.skipped, Gtids("12"));
  EXPECT_TRUE(both.MaySkip());
  EXPECT_FALSE(Plan(1, {.gtids = Gtids("1-7")}).MaySkip());
}

TEST_F(Cursors, AMoveToThePresentMaySkipEvenIfTheConsumerHasCaughtUp) {
  Subscribe(1, CursorAt(At(200)));
  EXPECT_TRUE(PlanMoveTo(stored_, 1, At(200), true).MaySkip());
}

TEST_F(Cursors, WithAnOpenXaTransactionAMoveCountsFromWhatWasAcknowledged) {
  Subscribe(1, CursorAt(At(100))).cursor->acknowledged = At(300);
  const MovePlan plan = Plan(1, At(200));
  EXPECT_EQ(plan.from, At(300));
  EXPECT_FALSE(plan.MaySkip());
}

TEST_F(Cursors, AClientThatWouldBeginAtTheStartMovesFromThere) {
  stored_.start = CursorAt(At(4));
  EXPECT_EQ(Plan(7, At(100)).from, At(4));

  Subscribe(1, CursorAt(At(200)));
  EXPECT_TRUE(Plan(coordinator::kCanalClientId, At(100)).MaySkip());
  EXPECT_EQ(Plan(7, At(100)).effect, Effect::kNewCursor);
  EXPECT_FALSE(PlanMoveTo(stored_, 7, At(100), true).MaySkip());
}

TEST_F(Cursors, AfterCursorsWereLostTheStartIsNobodysPosition) {
  stored_.start = CursorAt(At(4));
  stored_.incomplete = true;
  EXPECT_FALSE(Plan(coordinator::kCanalClientId, At(100)).from);
}

TEST_F(Cursors, AnyMoveOfADamagedCursorMaySkip) {
  stored_.start = CursorAt(At(400));
  stored_.consumers[coordinator::kCanalClientId].damage = "not JSON";
  const MovePlan plan = Plan(coordinator::kCanalClientId, At(4));
  EXPECT_EQ(plan.effect, Effect::kUnknownOrigin);
  EXPECT_TRUE(plan.MaySkip());
}

TEST_F(Cursors, ABadPositionIsRejectedBeforeTheSourceIsAsked) {
  Subscribe(1, CursorAt(At(200)));
  AdminContext context = Open();
  const auto move_to = [&](const char* text) { return [&, text] { PlanMove(context, 1, text); }; };
  EXPECT_THAT(move_to("previous"), Fails(ErrorKind::kInvalid, "was never set or removed"));
  EXPECT_THAT(move_to("2025-01-31"), Fails(ErrorKind::kInvalid, "a day needs a time too"));
  EXPECT_THAT(move_to(" "), Fails(ErrorKind::kInvalid, "the position is empty"));
  EXPECT_THAT(move_to("soon"), Fails(ErrorKind::kInvalid, "a position is 'now', FILE:OFFSET"));
}

TEST_F(Cursors, AMoveKeepsTheOldPositionTheFilterAndTheSnapshotsProgress) {
  coordinator::ConsumerRecord& before = Subscribe(1, CursorAt(At(200)));
  before.filter = "shop\\..*";
  before.cursor->snapshot = SnapshotProgress{.rows = 42};
  AdminContext context = Open();
  stored_.consumers[1].cursor->position = At(250);  // The consumer goes on meanwhile.

  Move(context, 1, At(100));

  const coordinator::ConsumerRecord& after = stored_.consumers.at(1);
  EXPECT_EQ(after.cursor->position, At(100));
  EXPECT_EQ(after.cursor->schema_version, "v2");
  EXPECT_EQ(after.cursor->snapshot, SnapshotProgress{.rows = 42});
  EXPECT_EQ(after.filter, "shop\\..*");
  EXPECT_EQ(after.edit, 1);
  EXPECT_EQ(stored_.previous.at(1), At(250));
}

TEST_F(Cursors, AMoveMendsADamagedCursorOrAddsAnUnsubscribedConsumer) {
  stored_.consumers[1].damage = "not JSON";
  AdminContext context = Open();
  Move(context, 1, At(100));
  Move(context, 2, At(100));
  EXPECT_NO_THROW(stored_.RequireIntact());
  EXPECT_TRUE(stored_.consumers.at(1).subscribed);
  EXPECT_FALSE(stored_.consumers.at(2).subscribed);
  EXPECT_THAT(stored_.previous, IsEmpty());
}

TEST_F(Cursors, AMoveKeepsTheMaskedNamesThatAServerHasLearntMeanwhile) {
  settings_.filter.masks = "shop.users:email=null";
  Subscribe(1, CursorAt(At(200)));
  AdminContext context = Open();
  const std::string rule = binlog::MaskedName({"shop", "users"}, "email");
  const std::string skipped = binlog::MaskedName({"shop", "users"}, "mail");
  const std::string learnt = binlog::MaskedName({"shop", "users"}, "address");
  const auto masks = context.Options().masks;
  masks->Adopt({{skipped, {rule}}});
  stored_.masks[learnt] = {rule};

  StoreMove(context, 1, CursorAt(At(300)), *masks);
  EXPECT_TRUE(stored_.masks.contains(skipped));
  EXPECT_TRUE(stored_.masks.contains(learnt));
}

TEST_F(Cursors, OfTwoOperatorsWhoChangeOneCursorTheSecondIsRefused) {
  Subscribe(1, CursorAt(At(200)));
  Subscribe(2, CursorAt(At(200)));
  AdminContext first = Open();
  AdminContext second = Open();
  Move(first, 1, At(100));

  const auto refused = Fails(ErrorKind::kRefused, "the cursor of client 1 has changed");
  EXPECT_THAT([&] { Move(second, 1, At(150)); }, refused);
  EXPECT_THAT([&] { Apply(second, PlanRemoval(second, 1)); }, refused);
  EXPECT_EQ(stored_.consumers.at(1).cursor->position, At(100));
  EXPECT_NO_THROW(Move(second, 2, At(150)));
}

TEST_F(Cursors, ARemovalIsOnlyPlannedUntilItIsAppliedAndKeepsThePosition) {
  Subscribe(1, CursorAt(At(100)));
  Subscribe(2, CursorAt(At(200)));
  AdminContext context = Open();
  const RemovalPlan plan = PlanRemoval(context, 2);
  EXPECT_EQ(plan.cursor, CursorAt(At(200)));
  EXPECT_EQ(stored_, context.record());

  Apply(context, plan);
  EXPECT_THAT(stored_.consumers, ElementsAre(Key(1)));
  EXPECT_EQ(stored_.previous.at(2), At(200));
  EXPECT_THAT([&] { PlanRemoval(Open(), 2); }, Fails(ErrorKind::kRefused, "has no cursor"));
}

TEST_F(Cursors, RemovingAConsumerThatWouldComeBackToTheStartRenewsTheStart) {
  Subscribe(1, CursorAt(At(100)));
  EXPECT_TRUE(PlanRemoval(Open(), 1).renews_start);
  Subscribe(coordinator::kCanalClientId, CursorAt(At(200)));
  EXPECT_FALSE(PlanRemoval(Open(), 1).renews_start);

  AdminContext context = Open();
  const RemovalPlan plan = PlanRemoval(context, coordinator::kCanalClientId);
  EXPECT_THAT([&] { Apply(context, plan); }, Fails(ErrorKind::kUnavailable, ""));
  EXPECT_EQ(stored_, context.record()) << "without a source there is no new start";
}

TEST_F(Cursors, AdmissionIsNeededOnlyWhereCursorsMayHaveBeenLost) {
  EXPECT_TRUE(NeedsAdmission(Open()));
  Subscribe(1, CursorAt(At(100)));
  EXPECT_FALSE(NeedsAdmission(Open()));

  stored_.incomplete = true;
  AdminContext context = Open();
  EXPECT_TRUE(NeedsAdmission(context));
  Admit(context);
  EXPECT_FALSE(stored_.incomplete);
}

TEST_F(Cursors, AWaiverNeedsATransactionAndIntactCursors) {
  EXPECT_THAT([] { ParseWaiver(""); }, Fails(ErrorKind::kInvalid, "names no transaction"));
  stored_.consumers[1].damage = "not JSON";
  AdminContext context = Open();
  EXPECT_THAT([&] { PlanWaiver(context, Gtids("5")); }, Fails(ErrorKind::kCorrupt, "is damaged"));
}

TEST_F(Cursors, AWaiverMovesOnlyThePlannedCursorsButRestartsEveryStream) {
  stored_.start = CursorAt(At(4));
  stored_.accepted = Gtids("2");
  Subscribe(1, CursorAt(At(100)));
  Subscribe(2, CursorAt(At(200)));
  AdminContext context = Open();

  Apply(context,
        WaiverPlan{
            .waived = Gtids("5"), .changed = {{1, CursorAt(At(150))}}, .start = CursorAt(At(150))});

  EXPECT_EQ(stored_.accepted, Gtids("2:5"));
  EXPECT_EQ(stored_.start->position, At(150));
  EXPECT_EQ(stored_.consumers.at(1).cursor->position, At(150));
  EXPECT_EQ(stored_.consumers.at(2).cursor->position, At(200));
  EXPECT_THAT(stored_.previous, ElementsAre(std::pair<const int16_t, Position>(1, At(100))));
  EXPECT_TRUE(stored_.WasEditedSince(context.record(), 2));
}

}  // namespace
}  // namespace millrace::admin
