#include "server/verify/target_position.h"

#include <gmock/gmock.h>

namespace millrace::verify {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;

// The source's UUID is "src". By default, nothing was written since verify began.
Progress ProgressTo(const std::map<std::string, uint64_t>& ends, const Rows& records) {
  return ProgressOf(records, "src", {.ends = ends}, {.ends = ends});
}

TEST(ProgressOf, EveryApplierOfTheSourceMustReachTheMark) {
  EXPECT_EQ(ProgressTo({{"src", 9}}, {{"a", "src", "1", "9"}, {"b", "src", "1", "12"}}).behind, "");
  EXPECT_EQ(ProgressTo({{"src", 9}}, {{"a", "src", "1", "8"}, {"b", "src", "1", "12"}}).behind,
            "the applier a");
}

TEST(ProgressOf, RecordsOfAnotherSourceNeitherDelayNorProveAnything) {
  EXPECT_EQ(ProgressTo({{"src", 9}}, {{"a", "src", "1", "9"}, {"b", "other", "1", "2"}}).behind,
            "");
  const Progress foreign = ProgressTo({{"src", 9}}, {{"b", "other", "1", "99"}});
  EXPECT_FALSE(foreign.is_of_source);
  EXPECT_EQ(foreign.behind, "`millrace apply`");
}

TEST(ProgressOf, WaitsForAnUnrecordedOriginOnlyIfItIsStillWrittenTo) {
  const Rows records = {{"a", "src", "1", "9"}};
  const SourceMark first{.ends = {{"src", 9}, {"old", 5}}};
  EXPECT_EQ(ProgressOf(records, "src", first, first).behind, "");
  EXPECT_EQ(ProgressOf(records, "src", first, {.ends = {{"src", 9}, {"old", 6}}}).behind,
            "the applier a");
  EXPECT_EQ(ProgressOf({{"a", "old", "1", "5"}}, "src", first, first).behind, "the applier a");
}

TEST(ProgressOf, ReportsOnlyGapsBeforeTheMark) {
  const Rows records = {{"a", "src", "1", "4"}, {"a", "src", "7", "9"}, {"a", "src", "12", "13"}};
  EXPECT_THAT(ProgressTo({{"src", 9}}, records).gaps, ElementsAre("src:5 of a"));
}

TEST(ProgressOf, WithoutGtidsGoesByTheOffsetInTheCurrentFile) {
  const Rows records = {{"a", "file:src/bin.000002@1700000000", "4", "800"}};
  EXPECT_EQ(ProgressTo({{"file:src/bin.000002", 800}}, records).behind, "");
  EXPECT_EQ(ProgressTo({{"file:src/bin.000002", 900}}, records).behind, "the applier a");
  EXPECT_EQ(ProgressTo({{"file:src/bin.000003", 200}}, records).behind, "the applier a");
}

TEST(RecordsNamed, ADestinationStandsForAllItsRecordsUnlessOneHasItsName) {
  const Rows appliers = {{"shop/1", "1", "2"},
                         {"shop/2", "2", "2"},
                         {"old", "5", "1"},
                         {"old/6", "6", "1"},
                         {"upgraded", "7", "2"}};
  EXPECT_THAT(RecordsNamed(appliers, "shop/2"), ElementsAre("shop/2"));
  EXPECT_THAT(RecordsNamed(appliers, "shop"), ElementsAre("shop/1", "shop/2"));
  EXPECT_THAT(RecordsNamed(appliers, "old"), ElementsAre("old"));
  EXPECT_THAT(RecordsNamed(appliers, "old/5"), ElementsAre("old"));
  EXPECT_THAT(RecordsNamed(appliers, "upgraded"), ElementsAre("upgraded/7"));
  EXPECT_THAT(RecordsNamed(appliers, "sho"), IsEmpty());
}

TEST(WaitPolicy, AfterATimeoutWaitsNoMoreUntilTheTargetHasCaughtUp) {
  WaitPolicy policy{10s};
  const Progress behind{.behind = "the replica"};
  const std::string doubt = "the replica did not show the source's position within 10 s";
  EXPECT_EQ(policy.Decide(behind, 9s, false), std::nullopt);
  EXPECT_EQ(policy.Decide(behind, 10s, false), doubt);
  EXPECT_EQ(policy.Decide(behind, 0s, false), doubt);
  EXPECT_EQ(policy.Decide({}, 0s, false), "");
  EXPECT_EQ(policy.Decide(behind, 0s, false), std::nullopt);
}

TEST(WaitPolicy, WaitsOnceForEachGapToClose) {
  WaitPolicy policy{10s};
  const Progress gap{.gaps = {"src:5 of a"}};
  EXPECT_EQ(policy.Decide(gap, 1s, true), std::nullopt);
  EXPECT_THAT(policy.Decide(gap, 2s, true), Optional(HasSubstr("a gap at src:5 of a")));
  EXPECT_THAT(policy.Decide(gap, 0s, true), Optional(HasSubstr("a gap at src:5 of a")));
  EXPECT_EQ(policy.Decide({.gaps = {"src:5 of a", "src:8 of a"}}, 0s, true), std::nullopt);
}

}  // namespace
}  // namespace millrace::verify
