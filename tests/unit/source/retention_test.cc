#include "server/source/retention.h"

#include <gtest/gtest.h>

namespace millrace::source {
namespace {

TEST(Retention, PrefersSecondsToDays) {
  EXPECT_EQ(Retention::OfVariables("ON", "600", "2").seconds, 600);
  EXPECT_EQ(Retention::OfVariables("", "0", "2").seconds, 2 * 86400);
  EXPECT_EQ(Retention::OfVariables("", "", "2").seconds, 2 * 86400);
}

TEST(Retention, IsUnlimitedIfNothingIsSetOrPurgingIsOff) {
  EXPECT_EQ(Retention::OfVariables("", "0", "0").seconds, 0);
  EXPECT_EQ(Retention::OfVariables("OFF", "600", "2").seconds, 0);
}

TEST(Retention, OnRdsIsMinutesUnlessHoursAreSet) {
  EXPECT_EQ(Retention::OfRds("24").seconds, 86400);
  EXPECT_EQ(Retention::OfRds("24").origin, Retention::Origin::kRds);
  EXPECT_EQ(Retention::OfRds("").seconds, 300);
  EXPECT_EQ(Retention::OfRds("").origin, Retention::Origin::kRdsUnset);
}

}  // namespace
}  // namespace millrace::source
