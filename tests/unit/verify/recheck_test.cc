#include "server/verify/recheck.h"

#include <gmock/gmock.h>

#include "tests/unit/verify/fake_table.h"

namespace millrace::verify {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class RecheckTest : public ::testing::Test {
 protected:
  // `await` runs once a round, after the source's first reading and before the target's.
  Rechecked RecheckRow(const AwaitTarget& await = CaughtUp) {
    return Recheck(FakePair(source_, target_), await, {PackedId(1)});
  }

  FakeRows source_ = {{1, {"x", "y"}}};
  FakeRows target_;
  int round_ = 0;
};

TEST_F(RecheckTest, ARowThatArrivesLateIsNoDifference) {
  const auto arrive = [this] {
    if (++round_ == 3) target_ = source_;
    return "";
  };
  EXPECT_THAT(RecheckRow(arrive).rows, IsEmpty());
  EXPECT_EQ(round_, 3);
}

TEST_F(RecheckTest, ATargetThatHasTheSourcesNewerValueIsNoDifference) {
  const auto write_both = [this] {
    source_[1][0] = std::to_string(++round_);
    target_ = source_;
    return "";
  };
  EXPECT_THAT(RecheckRow(write_both).rows, IsEmpty());
}

TEST_F(RecheckTest, ARowThatOnlyOneServerEverHasIsMissingOrExtra) {
  const KeyReport missing = RecheckRow().rows.at(0);
  EXPECT_EQ(missing.finding, Finding::kMissing);
  EXPECT_THAT(missing.key, ElementsAre("1"));
  EXPECT_TRUE(missing.lag_ruled_out);
  std::swap(source_, target_);
  EXPECT_EQ(RecheckRow().rows.at(0).finding, Finding::kExtra);
}

TEST_F(RecheckTest, AColumnThatKeepsChangingHasNoVerdictAndHidesNoDamage) {
  const auto write_source = [this] {
    source_[1][0] = std::to_string(++round_);
    return "";
  };
  target_ = {{1, {"old", "y"}}};
  const KeyReport busy = RecheckRow(write_source).rows.at(0);
  EXPECT_EQ(busy.finding, Finding::kChanging);
  EXPECT_THAT(busy.columns, ElementsAre("a"));

  target_ = {{1, {"old", "damaged"}}};
  const KeyReport damaged = RecheckRow(write_source).rows.at(0);
  EXPECT_EQ(damaged.finding, Finding::kChanged);
  EXPECT_THAT(damaged.columns, ElementsAre("b"));
}

TEST_F(RecheckTest, OneRoundInDoubtMeansThatLagIsNotRuledOut) {
  const Rechecked result = RecheckRow([this] { return ++round_ == 10 ? "too slow" : ""; });
  EXPECT_EQ(result.lag_doubt, "too slow");
  EXPECT_FALSE(result.rows.at(0).lag_ruled_out);
}

}  // namespace
}  // namespace millrace::verify
