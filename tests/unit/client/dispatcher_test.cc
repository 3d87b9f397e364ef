#include "client/dispatcher.h"

#include <gmock/gmock.h>

#include "tests/support/expect_error.h"
#include "tests/unit/client/entries.h"
#include "tests/unit/client/eventually.h"

namespace millrace::client {
namespace {

using ::testing::ElementsAre;
using testing::Fails;

void AdmitAll(Dispatcher& dispatcher, std::vector<Unit> units) {
  ASSERT_TRUE(Eventually([&] {
    dispatcher.Admit(units);
    return units.empty();
  }));
}

TEST(Dispatcher, RunsDisjointUnitsOnAllWorkersAtOnce) {
  for (const Order order : {Order::kRowKey, Order::kTransaction}) {
    const Options options{.order = order, .workers = 16};
    std::atomic<int> inside = 0;
    Dispatcher dispatcher(options, [&](const Work&) {
      ++inside;
      EXPECT_TRUE(Eventually([&] { return inside == 16; }));
    });
    AdmitAll(dispatcher, UnitsOf(Inserts(1, 16), options));
    EXPECT_TRUE(Eventually([&] { return dispatcher.done() == 16; }));
  }
}

TEST(Dispatcher, GivesAWorkerSeveralUnitsInACall) {
  const Options options{.most_units_per_call = 4};
  std::vector<size_t> sizes;
  Dispatcher dispatcher(options, [&](const Work& work) { sizes.push_back(work.units.size()); });
  AdmitAll(dispatcher, UnitsOf(Inserts(1, 10)));
  ASSERT_TRUE(Eventually([&] { return dispatcher.idle(); }));
  EXPECT_THAT(sizes, ElementsAre(4, 4, 2));
}

TEST(Dispatcher, StopsAfterTheRetriesWithNothingDonePastTheFailure) {
  const Options options{.order = Order::kRowKey, .workers = 4, .retries = 2, .retry_delay = {}};
  std::vector<int> attempts;
  std::atomic<int> others = 0;
  Dispatcher dispatcher(options, [&](const Work& work) {
    if (NumbersOf(*work.units[0])[0] != 2) return static_cast<void>(++others);
    EXPECT_TRUE(Eventually([&] { return others == 3; }));
    attempts.push_back(work.attempt);
    Fail(ErrorKind::kInvalid, "no such row");
  });
  AdmitAll(dispatcher, UnitsOf(Inserts(1, 4), options));
  ASSERT_TRUE(Eventually([&] { return dispatcher.failed(); }));
  dispatcher.Halt();
  EXPECT_THAT(attempts, ElementsAre(1, 2, 3));
  EXPECT_EQ(dispatcher.done(), 1);
  EXPECT_EQ(dispatcher.stats().units_done, 3);
  EXPECT_THAT([&] { dispatcher.ThrowIfFailed(); }, Fails(ErrorKind::kInvalid, "no such row"));
}

TEST(Dispatcher, RetriesWithoutLimitWhatIsUnavailable) {
  const Options options{.retries = 0, .retry_delay = {}};
  std::atomic<bool> healed = false;
  Dispatcher dispatcher(options, [&](const Work&) {
    if (!healed) Fail(ErrorKind::kUnavailable, "the target is down");
  });
  AdmitAll(dispatcher, UnitsOf(Inserts(1, 1)));
  ASSERT_TRUE(Eventually([&] { return dispatcher.stats().retries > 20; }));
  EXPECT_EQ(dispatcher.stats().problem, "the target is down");
  healed = true;
  ASSERT_TRUE(Eventually([&] { return dispatcher.done() == 1; }));
  EXPECT_EQ(dispatcher.stats().problem, "");
}

TEST(Dispatcher, ShowsAFullQueueAndItsLagUntilTheWorkIsDone) {
  const Options options{.order = Order::kTransaction, .workers = 4, .queue_bytes = 1};
  std::atomic<bool> open = false;
  Dispatcher dispatcher(options,
                        [&](const Work&) { EXPECT_TRUE(Eventually([&] { return open.load(); })); });
  EXPECT_TRUE(dispatcher.HasRoom());
  AdmitAll(dispatcher, UnitsOf(Inserts(1, 1)));
  EXPECT_FALSE(dispatcher.HasRoom());
  Stats stats = dispatcher.stats();
  EXPECT_EQ(stats.queued_units, 1);
  EXPECT_GE(stats.queued_bytes, InsertEntry(1).size());
  EXPECT_GT(stats.lag_seconds, 1e9);  // The entry's time is in 1970.
  open = true;
  ASSERT_TRUE(Eventually([&] { return dispatcher.HasRoom(); }));
  stats = dispatcher.stats();
  EXPECT_EQ(stats.queued_units + stats.queued_bytes, 0);
  EXPECT_EQ(stats.lag_seconds, 0);
  EXPECT_EQ(stats.handler_calls, 1);
  EXPECT_GT(stats.handler_seconds, 0);
  EXPECT_EQ(stats.longest_call_seconds, stats.handler_seconds);
  EXPECT_DOUBLE_EQ(stats.skew, 4);
}

TEST(Dispatcher, AsksForWriteSetsOnlyOnceTheDdlBeforeThemIsDone) {
  std::atomic<bool> altered = false;
  std::vector<bool> seen;
  Options options{.order = Order::kTransaction};
  options.write_sets = [&](std::span<const Unit> units) {
    seen.push_back(altered);
    return std::vector<WriteSet>(units.size());
  };
  std::atomic<bool> open = false;
  Dispatcher dispatcher(options, [&](const Work& work) {
    EXPECT_TRUE(Eventually([&] { return open.load(); }));
    if (work.units[0]->has_statement()) altered = true;
  });
  std::vector<Unit> units = UnitsOf({InsertEntry(1), DdlEntry("2"), InsertEntry(3)});
  dispatcher.Admit(units);
  open = true;
  AdmitAll(dispatcher, units);
  EXPECT_THAT(seen, ElementsAre(false, true));
}

TEST(Dispatcher, ClearingStopsACallWithoutCountingItAsFailed) {
  const Options options{.retries = 0};
  std::atomic<int> calls = 0;
  Dispatcher dispatcher(options, [&](const Work& work) {
    if (++calls > 1) return;
    EXPECT_TRUE(Eventually([&] { return work.stop.stop_requested(); }));
    throw std::runtime_error("given up");
  });
  AdmitAll(dispatcher, UnitsOf(Inserts(1, 3)));
  ASSERT_TRUE(Eventually([&] { return calls == 1; }));
  dispatcher.Clear();
  AdmitAll(dispatcher, UnitsOf(Inserts(1, 1)));
  ASSERT_TRUE(Eventually([&] { return dispatcher.idle(); }));
  EXPECT_EQ(dispatcher.done(), 1);
  EXPECT_FALSE(dispatcher.failed());
}

}  // namespace
}  // namespace millrace::client
