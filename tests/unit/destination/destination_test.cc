#include "server/destination/destination.h"

#include "tests/support/contender.h"
#include "tests/support/expect_error.h"
#include "tests/support/manual_time.h"
#include "tests/unit/destination/fakes.h"

namespace millrace::destination {
namespace {

using namespace std::chrono_literals;
using coordinator::ConsumerState;
using coordinator::DestinationState;
using testing::Fails;
using ::testing::HasSubstr;

class DestinationTest : public ::testing::Test {
 protected:
  // Makes a destination, and lets it try to start.
  void Start(std::shared_ptr<coordinator::Term> term = nullptr) {
    destination_.emplace(
        settings_,
        Destination::Dependencies{
            time_, time_.MakeExecutor(), time_.MakeExecutor(), std::make_unique<FakeStore>(world_),
            [this](const auto& own) { return std::make_unique<FakeUpstream>(world_, own); },
            std::move(term)});
    time_.Sleep({});
  }

  void StartAndSubscribe(std::shared_ptr<coordinator::Term> term = nullptr) {
    Start(std::move(term));
    destination_->Subscribe(1001, {});
  }

  // Has the client's reader deliver that transaction, and returns the batch that holds it.
  int64_t Get(uint64_t transaction, int16_t client_id = 1001) {
    stream::EntryBuffer& buffer = world_.readers.at(client_id).consumer->buffer;
    stream::BlockWriter writer({}, [&](stream::Block block) { buffer.Append(std::move(block)); });
    writer.Open(binlog::Boundary(After(transaction)));
    std::fill_n(writer.Allocate(1, false), format::FieldSize(1), 'x');
    writer.Reach(binlog::Boundary(After(transaction)));
    writer.Flush();
    return delivery().Get(client_id, 100).id;
  }

  // What `millrace cursor set` does.
  void SetCursor(int16_t client_id, uint64_t transaction) {
    FakeStore(world_).Edit([&](Record& record) {
      record.consumers[client_id].cursor = After(transaction);
      record.consumers[client_id].edit = record.edits;
    });
  }

  Delivery& delivery() { return destination_->delivery(); }
  coordinator::LeaderStatus status() const { return destination_->Status(); }
  uint64_t Stored(int16_t client_id = 1001) const {
    return world_.record.value().consumers.at(client_id).cursor.value().position.offset;
  }
  uint64_t ReadsFrom(int16_t client_id = 1001) const {
    return world_.readers.at(client_id).consumer->buffer.cursor().position.offset;
  }

  config::DestinationSettings settings_{.name = "example", .time_zone = "UTC"};
  World world_;
  testing::ManualTime time_;
  testing::FakeEnsemble ensemble_;
  testing::Contender node_{ensemble_, "a:1"};
  std::optional<Destination> destination_;
};

TEST_F(DestinationTest, TheFirstConsumerBeginsAtTheFirstStartAndALaterOneAtThePresent) {
  Start();
  EXPECT_EQ(status().state, DestinationState::kServing);
  world_.present = 20;
  destination_->Subscribe(7, {});
  destination_->Subscribe(8, {});
  destination_->Subscribe(1001, {});
  EXPECT_EQ(std::tuple(Stored(7), Stored(8), Stored(1001)), std::tuple(10U, 20U, 10U));
  EXPECT_EQ(ReadsFrom(8), 20);
}

TEST_F(DestinationTest, APauseHandsOutNothingAndStillTakesAcks) {
  StartAndSubscribe();
  const int64_t open = Get(11);
  const auto set_paused = [this](bool paused) {
    FakeStore(world_).Edit([paused](Record& record) { record.paused = paused; });
    destination_->TakeEditsSoon();
    time_.Sleep({});
  };
  set_paused(true);
  EXPECT_EQ(status().state, DestinationState::kPaused);
  EXPECT_EQ(Get(12), Batch::kEmpty);
  delivery().Ack(1001, open);
  set_paused(false);
  EXPECT_EQ(Stored(), 11);
  EXPECT_NE(delivery().Get(1001, 100).id, Batch::kEmpty);
}

TEST_F(DestinationTest, AConsumerReadsOnlyWhileItsClientHasAConnection) {
  StartAndSubscribe();
  auto first = std::make_shared<const std::string>("10.0.0.1:5");
  auto second = std::make_shared<const std::string>("10.0.0.2:6");
  destination_->NoteRequest(1001, first);
  destination_->NoteRequest(1001, second);
  second.reset();
  EXPECT_EQ(status().consumers.at(1001).state, ConsumerState::kReading);
  EXPECT_EQ(status().consumers.at(1001).peer, "10.0.0.1:5");
  first.reset();
  EXPECT_EQ(status().consumers.at(1001).state, ConsumerState::kDisconnected);
  EXPECT_TRUE(status().consumers.at(1001).last_request);
}

TEST_F(DestinationTest, AClientIsConnectedFromItsSubscriptionOn) {
  Start();
  const auto peer = std::make_shared<const std::string>("10.0.0.1:5");
  destination_->Subscribe(1001, {}, peer);
  EXPECT_EQ(status().consumers.at(1001).connected, true);
  EXPECT_EQ(status().consumers.at(1001).peer, "10.0.0.1:5");
}

TEST_F(DestinationTest, OnlyAnAcknowledgedBatchMovesTheStoredCursor) {
  StartAndSubscribe();
  const int64_t batch = Get(11);
  time_.Sleep(5s);
  EXPECT_EQ(Stored(), 10);
  delivery().Ack(1001, batch);
  time_.Sleep(settings_.flush_period);
  EXPECT_EQ(Stored(), 11);
}

TEST_F(DestinationTest, AnIdleOneWritesNothing) {
  StartAndSubscribe();
  time_.Sleep(settings_.flush_period);
  const int writes = world_.writes;
  time_.Sleep(1min);
  EXPECT_EQ(world_.writes, writes);
}

TEST_F(DestinationTest, ANewRunGoesOnAtTheCursorAndRefusesTheOldRunsAcks) {
  StartAndSubscribe();
  delivery().Ack(1001, Get(11));
  const int64_t old_batch = Get(12);
  Start();
  EXPECT_EQ(ReadsFrom(), 11);
  Get(12);
  Get(13);
  EXPECT_THAT([&] { delivery().Ack(1001, old_batch); }, Fails(ErrorKind::kInvalid, "not exist"));
}

TEST_F(DestinationTest, AnOperatorsCursorWinsOverAnAckAndRestartsOnlyThatConsumer) {
  StartAndSubscribe();
  destination_->Subscribe(7, {});
  const int64_t others_batch = Get(11, 7);
  delivery().Ack(1001, Get(11));
  SetCursor(1001, 3);
  time_.Sleep(settings_.flush_period);
  EXPECT_EQ(std::tuple(Stored(), ReadsFrom()), std::tuple(3U, 3U));
  delivery().Ack(7, others_batch);
  time_.Sleep(settings_.flush_period);
  EXPECT_EQ(Stored(7), 11);
}

TEST_F(DestinationTest, AConsumerThatAnOperatorRemovesIsNotWrittenBack) {
  StartAndSubscribe();
  delivery().Ack(1001, Get(11));
  FakeStore(world_).Edit([](Record& record) { record.consumers.clear(); });
  time_.Sleep(settings_.flush_period);
  EXPECT_TRUE(world_.record->consumers.empty());
  EXPECT_TRUE(world_.readers.empty());
  EXPECT_THAT([&] { delivery().Get(1001, 1); }, Fails(ErrorKind::kInvalid, "subscribe first"));
}

TEST_F(DestinationTest, AFailingStoreShowsWithItsCauseAndRefusesChangesUntilItHeals) {
  StartAndSubscribe();
  world_.store_failure = Error({ErrorKind::kUnavailable, Cause::kZooKeeper}, "no quorum");
  delivery().Ack(1001, Get(11));
  time_.Sleep(1min);
  EXPECT_EQ(status().state, DestinationState::kInterrupted);
  EXPECT_EQ(status().problem,
            (coordinator::Problem{"its cursors cannot be stored: no quorum", Cause::kZooKeeper}));
  EXPECT_THAT([&] { destination_->Subscribe(7, {}); }, Fails(Cause::kZooKeeper, "no quorum"));
  EXPECT_FALSE(world_.readers.contains(7));

  world_.store_failure.reset();
  time_.Sleep(2s);
  EXPECT_EQ(Stored(), 11);
  EXPECT_FALSE(status().troubled());
}

TEST_F(DestinationTest, AFailedStartBacksOffAndTellsSubscribersWhy) {
  world_.source_failure = Error({ErrorKind::kRefused, Cause::kAccess}, "denied");
  Start();
  time_.Sleep(3100ms);  // 100, 200, 400, 800 and 1600 ms.
  EXPECT_EQ(world_.start_attempts, 6);
  EXPECT_EQ(status().state, DestinationState::kBlocked);
  EXPECT_EQ(status().problem.cause, Cause::kAccess);
  EXPECT_THAT([&] { destination_->Subscribe(1001, {}); },
              Fails(Cause::kAccess, "should start first: denied"));

  world_.source_failure.reset();
  time_.Sleep(2s);
  EXPECT_EQ(status().state, DestinationState::kServing);
}

TEST_F(DestinationTest, ADamagedCursorBlocksAndIsNeverWrittenOver) {
  world_.record.emplace().consumers[1001].damage = "not JSON";
  Start();
  time_.Sleep(1min);
  EXPECT_EQ(status().problem.cause, Cause::kDamaged);
  destination_->Close();
  EXPECT_EQ(world_.writes, 0);
}

TEST_F(DestinationTest, ALazyOneAsksNoServerUntilASubscription) {
  settings_.lazy = true;
  Start();
  time_.Sleep(1min);
  EXPECT_EQ(status().state, DestinationState::kServing);
  EXPECT_EQ(world_.start_attempts, 0);
  destination_->Subscribe(1001, {});
  EXPECT_EQ(ReadsFrom(), 10);
}

TEST_F(DestinationTest, OnlyAChangedSubscriptionDropsTheBuffer) {
  StartAndSubscribe();
  const int64_t first = Get(11);
  destination_->Subscribe(1001, {});
  delivery().Ack(1001, first);
  const int64_t second = Get(12);
  destination_->Subscribe(1001, {.filter = R"(shop\..*)"});
  EXPECT_EQ(world_.readers.at(1001).filter, R"(shop\..*)");
  EXPECT_EQ(ReadsFrom(), 11);
  EXPECT_THROW(delivery().Ack(1001, second), Error);
}

TEST_F(DestinationTest, AnUnsubscribedConsumerKeepsItsCursor) {
  StartAndSubscribe();
  delivery().Ack(1001, Get(11));
  destination_->Unsubscribe(1001);
  EXPECT_THAT([&] { delivery().Get(1001, 1); }, Fails(ErrorKind::kInvalid, "subscribe first"));
  world_.present = 50;
  destination_->Subscribe(1001, {});
  EXPECT_EQ(std::tuple(Stored(), ReadsFrom()), std::tuple(11U, 11U));
}

TEST_F(DestinationTest, ARefusedSubscriptionStoresNothing) {
  settings_.filter.tables = R"(shop\..*)";
  settings_.max_consumers = 1;
  Start();
  EXPECT_THAT([&] { destination_->Subscribe(7, {.filter = R"(hr\..*)"}); },
              Fails(ErrorKind::kRefused, "can only narrow"));
  EXPECT_FALSE(destination_->Subscribe(7, {.resumes = true}).has_cursor);
  destination_->Subscribe(1001, {});
  EXPECT_THAT([&] { destination_->Subscribe(7, {}); }, Fails(ErrorKind::kRefused, "limit"));
  EXPECT_EQ(world_.record->consumers.size(), 1);
}

TEST_F(DestinationTest, AfterLostCursorsOnlyAConsumerThatHasOneIsAdmitted) {
  world_.record.emplace().incomplete = true;
  SetCursor(7, 3);
  Start();
  EXPECT_THAT([&] { destination_->Subscribe(1001, {}); }, Fails(ErrorKind::kRefused, "admit"));
  destination_->Subscribe(7, {});
  EXPECT_EQ(ReadsFrom(7), 3);
  EXPECT_THAT(status().warnings, ::testing::ElementsAre(HasSubstr("its cursors were lost")));
}

TEST_F(DestinationTest, AReaderThatCannotStartIsStartedLater) {
  Start();
  world_.lacks_threads = true;
  EXPECT_THAT([&] { destination_->Subscribe(1001, {}); },
              Fails(ErrorKind::kUnavailable, "client 1001: cannot start a thread"));
  time_.Sleep(10s);
  EXPECT_EQ(status().state, DestinationState::kInterrupted);
  world_.lacks_threads = false;
  time_.Sleep(2s);
  EXPECT_EQ(ReadsFrom(), 10);
  EXPECT_FALSE(status().troubled());
}

TEST_F(DestinationTest, ABlockedReadersCauseIsTheDestinations) {
  StartAndSubscribe();
  world_.reader_status = {ConsumerState::kBlocked, {"it has diverged", Cause::kPurged}};
  EXPECT_EQ(status().state, DestinationState::kBlocked);
  EXPECT_EQ(status().problem,
            (coordinator::Problem{"client 1001: it has diverged", Cause::kPurged}));
}

TEST_F(DestinationTest, ASwitchOfSourceIsStoredFirstAndDropsWhatWasNotAcknowledged) {
  settings_.failover = {.standbys = {{.port = 3307}}, .probes = true};
  StartAndSubscribe();
  delivery().Ack(1001, Get(11));
  const int64_t open = Get(12);
  world_.store_failure = Error(ErrorKind::kUnavailable, "full");
  EXPECT_THROW(world_.watch->SwitchSource(settings_.failover.standbys[0]), Error);
  EXPECT_EQ(world_.readers.at(1001).source_port, 3306);

  world_.store_failure.reset();
  world_.watch->SwitchSource(settings_.failover.standbys[0]);
  EXPECT_EQ(std::tuple(world_.readers.at(1001).source_port, ReadsFrom()), std::tuple(3307, 11U));
  EXPECT_THROW(delivery().Ack(1001, open), Error);
  Start();
  EXPECT_EQ(world_.readers.at(1001).source_port, 3307);
}

TEST_F(DestinationTest, AnAbsentConsumerDoesNotKeepTheOthersFromAStandby) {
  settings_.failover.probes = true;
  StartAndSubscribe();
  time_.Sleep(settings_.consumer_idle);
  world_.present = 20;
  destination_->Subscribe(7, {});
  EXPECT_THAT(world_.watch->CursorsToServe(), ::testing::ElementsAre(After(20)));
}

TEST_F(DestinationTest, DivergedSourcesStopAllDelivery) {
  settings_.failover.probes = true;
  StartAndSubscribe();
  world_.watch->OnFindings({.block = "two writers"});
  EXPECT_THAT([&] { Get(11); }, Fails(ErrorKind::kRefused, "is blocked: two writers"));
  EXPECT_EQ(status().problem.cause, Cause::kDiverged);
  world_.watch->OnFindings({});
  EXPECT_NE(Get(12), Batch::kEmpty);
}

TEST_F(DestinationTest, ClosingWaitsForAnOpenBatchAndStoresItsAck) {
  StartAndSubscribe();
  const int64_t batch = Get(11);
  destination_->RequestStop();
  EXPECT_EQ(Get(12), Batch::kEmpty);
  const auto client = time_.MakeExecutor();
  client->Post(400ms, [&] { delivery().Ack(1001, batch); });
  EXPECT_TRUE(destination_->Close());
  EXPECT_EQ(Stored(), 11);
  destination_->Join();
  EXPECT_TRUE(world_.has_exported);
}

TEST_F(DestinationTest, ClosingGivesUpOnABatchAfterHalfASecond) {
  StartAndSubscribe();
  Get(11);
  const Clock::TimePoint began = time_.Now();
  EXPECT_TRUE(destination_->Close());
  EXPECT_EQ(time_.Now() - began, 500ms);
  EXPECT_EQ(Stored(), 10);
}

// A request that has found the old destination of a reload may run after the new one has started.
TEST_F(DestinationTest, AClosedOneWritesNothingOverItsSuccessor) {
  StartAndSubscribe();
  ASSERT_TRUE(destination_->Close());
  const int writes = world_.writes;
  EXPECT_THAT([&] { destination_->Unsubscribe(1001); },
              Fails(ErrorKind::kCancelled, "is stopping"));
  EXPECT_EQ(world_.writes, writes);
}

TEST_F(DestinationTest, ADeposedLeaderServesAndStoresNothing) {
  const std::shared_ptr<coordinator::Term> term = node_.Win();
  StartAndSubscribe(term);
  delivery().Ack(1001, Get(11));
  const int64_t open = Get(12);
  term->End();
  EXPECT_THAT([&] { delivery().Ack(1001, open); }, Fails(ErrorKind::kUnavailable, "its lease"));
  EXPECT_THAT([&] { Get(13); }, Fails(ErrorKind::kUnavailable, "its lease"));
  EXPECT_FALSE(destination_->Close());
  destination_->Join();
  EXPECT_EQ(Stored(), 10);
  EXPECT_FALSE(world_.has_exported);
}

TEST_F(DestinationTest, OnlyALeaderThatFindsNoRecordChecksWhetherItWasLost) {
  const std::shared_ptr<coordinator::Term> term = node_.Win();
  Start(term);
  EXPECT_TRUE(world_.was_missing);
  Start(term);
  EXPECT_FALSE(world_.was_missing);
}

}  // namespace
}  // namespace millrace::destination
