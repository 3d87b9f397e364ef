#include "server/monitor/binlog_distance.h"

#include <gtest/gtest.h>

namespace millrace::monitor {
namespace {

using Span = std::pair<int64_t, int64_t>;  // Bytes and seconds.
constexpr Span kUnknown{-1, -1};

Position At(std::string file, uint64_t offset, uint32_t time = 0) {
  return {.server_uuid = "a", .file = std::move(file), .offset = offset, .timestamp = time};
}

Span Measure(const BinlogDistance& ruler, const Position& position, int64_t now) {
  const std::optional<Distance> distance = ruler.Behind(position, now);
  return distance ? Span(distance->bytes, distance->seconds) : kUnknown;
}

TEST(BinlogDistance, KnowsNothingBeforeItsFirstLook) {
  const BinlogDistance ruler;
  EXPECT_EQ(Measure(ruler, At("b.000001", 4), 100), kUnknown);
  EXPECT_FALSE(ruler.HasPurged(At("b.000001", 4)));
  EXPECT_EQ(ruler.NextFile(At("b.000001", 4)), "");
}

TEST(BinlogDistance, AnIdleSourceGivesNoLag) {
  BinlogDistance ruler;
  ruler.Observe("a", {{"b.000001", 500}}, 100);
  EXPECT_EQ(Measure(ruler, At("b.000001", 500, 10), 9000), Span(0, 0));
}

TEST(BinlogDistance, AReaderMayBeAheadOfTheLastLook) {
  BinlogDistance ruler;
  ruler.Observe("a", {{"b.000001", 500}}, 100);
  EXPECT_EQ(Measure(ruler, At("b.000002", 4), 101), Span(0, 0));
}

TEST(BinlogDistance, IdleTimeBeforeAWriteIsNoLag) {
  BinlogDistance ruler;
  ruler.Observe("a", {{"b.000001", 500}}, 100);
  ruler.Observe("a", {{"b.000001", 600}}, 9000);
  ruler.Observe("a", {{"b.000001", 600}}, 9002);
  ruler.Observe("a", {{"b.000001", 700}, {"b.000002", 50}}, 9004);
  EXPECT_EQ(Measure(ruler, At("b.000001", 500, 10), 9005), Span(250, 5));
  EXPECT_EQ(Measure(ruler, At("b.000001", 600, 8999), 9005), Span(150, 1));
}

TEST(BinlogDistance, ABacklogFromBeforeTheFirstLookHasItsOwnAge) {
  BinlogDistance ruler;
  ruler.Observe("a", {{"b.000001", 500}}, 100);
  EXPECT_EQ(Measure(ruler, At("b.000001", 200, 40), 110), Span(300, 70));
  EXPECT_EQ(Measure(ruler, At("b.000001", 200), 110), Span(300, 10));
  EXPECT_EQ(Measure(ruler, At("b.000001", 200, 999), 110), Span(300, 0));  // A clock that is ahead.
}

TEST(BinlogDistance, ALagKeepsGrowingWhenOldLooksAreForgotten) {
  BinlogDistance ruler;
  for (uint64_t i = 0; i <= 5000; ++i)
    ruler.Observe("a", {{"b.000001", 500 + i}}, static_cast<int64_t>(100 + i));
  EXPECT_EQ(Measure(ruler, At("b.000001", 500, 100), 5100), Span(5000, 5000));
}

TEST(BinlogDistance, StartsAfreshOnAResetOrAnotherServer) {
  BinlogDistance ruler;
  ruler.Observe("a", {{"b.000007", 500}}, 100);
  ruler.Observe("a", {{"b.000001", 200}}, 200);
  EXPECT_EQ(Measure(ruler, At("b.000001", 200), 300), Span(0, 0));
  ruler.Observe("z", {{"b.000002", 900}}, 300);
  EXPECT_EQ(Measure(ruler, At("b.000001", 200), 300), kUnknown);
  EXPECT_FALSE(ruler.HasPurged(At("b.000001", 200)));
}

TEST(BinlogDistance, TellsPurgedFilesAndSuccessorsBeyondSixDigits) {
  BinlogDistance ruler;
  ruler.Observe("a", {{"b.999999", 500}, {"b.1000000", 200}}, 100);
  EXPECT_TRUE(ruler.HasPurged(At("b.999998", 4)));
  EXPECT_EQ(Measure(ruler, At("b.999998", 4), 100), kUnknown);
  EXPECT_FALSE(ruler.HasPurged(At("b.1000000", 4)));
  EXPECT_FALSE(ruler.HasPurged(At("", 0)));
  EXPECT_EQ(ruler.NextFile(At("b.999999", 4)), "b.1000000");
  EXPECT_EQ(ruler.NextFile(At("b.1000000", 4)), "");
}

}  // namespace
}  // namespace millrace::monitor
