#include "base/backoff.h"

#include <gtest/gtest.h>

#include <climits>

namespace millrace {
namespace {

using namespace std::chrono_literals;

TEST(Backoff, DoublesUpToTheLimitAndStaysThere) {
  Backoff backoff(100ms, 2s);
  for (const auto delay : {100ms, 200ms, 400ms, 800ms, 1600ms}) EXPECT_EQ(backoff.Next(), delay);
  for (int failure = 0; failure < 100; ++failure) ASSERT_EQ(backoff.Next(), 2s);
}

TEST(Backoff, StartsOverAfterAReset) {
  Backoff backoff(1s, 8s);
  EXPECT_TRUE(backoff.is_reset());
  backoff.Next();
  EXPECT_FALSE(backoff.is_reset());
  backoff.Reset();
  EXPECT_TRUE(backoff.is_reset());
  EXPECT_EQ(backoff.Next(), 1s);
}

TEST(Backoff, GivesTheDelayForAnyCountWithoutOverflow) {
  constexpr Backoff kBackoff(1s, 1h);
  EXPECT_EQ(kBackoff.After(0), 1s);
  EXPECT_EQ(kBackoff.After(3), 8s);
  EXPECT_EQ(kBackoff.After(INT_MAX), 1h);
}

}  // namespace
}  // namespace millrace
