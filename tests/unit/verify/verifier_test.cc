#include "server/verify/verifier.h"

#include <gmock/gmock.h>

#include "tests/support/expect_error.h"
#include "tests/unit/verify/fake_table.h"

namespace millrace::verify {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

// Both servers start with the ids 10, 20, ... 5000, which make several chunks.
class CompareTableTest : public ::testing::Test {
 protected:
  CompareTableTest() {
    for (int id = 10; id <= 5000; id += 10) source_[id] = target_[id] = {std::to_string(id), "b"};
  }

  TableReport Compare(size_t most_keys = 1000) {
    TableReport report;
    std::string lag_doubt;
    CompareTable(pair_, CaughtUp, most_keys, [] {}, report, lag_doubt);
    return report;
  }

  FakeRows source_;
  FakeRows target_;
  TablePair pair_ = FakePair(source_, target_);
};

TEST_F(CompareTableTest, EqualTablesPassWithEachRowCountedOnce) {
  const TableReport report = Compare();
  EXPECT_TRUE(report.passes());
  EXPECT_EQ(report.rows, 500);
  EXPECT_THAT(report.key_columns, ElementsAre("id"));
  EXPECT_FALSE(report.is_repaired_whole);
}

TEST_F(CompareTableTest, FindsDifferencesAtTheEdgesOfChunksAndBeyondBothEnds) {
  target_[1] = target_[9999] = {"a", "b"};
  target_[1000][1] = "damaged";  // The last row of the first chunk.
  target_.erase(1010);
  const TableReport report = Compare();
  std::map<int, Finding> found;
  for (const KeyReport& row : report.differences) found[std::stoi(row.key.at(0))] = row.finding;
  EXPECT_THAT(found, ElementsAre(Pair(1, Finding::kExtra), Pair(1000, Finding::kChanged),
                                 Pair(1010, Finding::kMissing), Pair(9999, Finding::kExtra)));
  EXPECT_EQ(report.rows, 500);
}

TEST_F(CompareTableTest, PagesThroughARangeInWhichTheTargetHasFarMoreRows) {
  for (int id = 1; id < 1000; ++id) target_.try_emplace(id, 2, "extra");
  EXPECT_EQ(Compare().differences.size(), 900);
}

TEST_F(CompareTableTest, IsCutShortOnlyIfMoreRowsDifferThanMayBeListed) {
  for (const int id : {10, 20, 30}) target_.erase(id);
  EXPECT_FALSE(Compare(3).is_cut_short);
  EXPECT_EQ(Compare(2).differences.size(), 2);
  EXPECT_TRUE(Compare(2).is_cut_short);
  EXPECT_FALSE(Compare(0).passes());
}

TEST_F(CompareTableTest, ATableWithoutAKeyIsComparedByCountsAndRepairedWhole) {
  pair_.key.clear();
  target_.erase(10);
  const TableReport report = Compare();
  EXPECT_EQ(report.differences.at(0).counts.value().source, 1);
  EXPECT_TRUE(report.is_repaired_whole);
}

TEST_F(CompareTableTest, ComparesPastRowsAfterTheCurrentOnes) {
  const std::vector<std::string> past = {"older", "old"};
  const std::vector<std::string> copied = {"old"};
  pair_.history = {DigestsOf(past), DigestsOf(copied)};
  const TableReport report = Compare();
  EXPECT_TRUE(report.differences.at(0).is_history);
  EXPECT_EQ(report.rows, 502);
}

TEST_F(CompareTableTest, AColumnThatTheTargetLacksFailsEqualRows) {
  pair_.columns.lacking = {"c"};
  EXPECT_THAT(Compare().problems, ElementsAre("the target has no column c"));
}

TEST_F(CompareTableTest, RefusesAServerWhoseKeysDoNotAdvance) {
  struct Stuck : FakeTable {
    using FakeTable::FakeTable;
    std::string KeyAfter(const std::string& /*key*/, size_t /*rows*/) const override {
      return PackedId(10);
    }
  };
  pair_.source = std::make_unique<Stuck>(source_);
  EXPECT_THAT([this] { Compare(); },
              testing::Fails(ErrorKind::kRefused, "does not order the rows"));
}

}  // namespace
}  // namespace millrace::verify
