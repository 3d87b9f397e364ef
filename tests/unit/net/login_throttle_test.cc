#include "net/login_throttle.h"

#include <gtest/gtest.h>

namespace millrace::net {
namespace {

using namespace std::chrono_literals;

const LoginThrottle::Clock::time_point kStart(1h);

TEST(LoginThrottle, DoublesUpToTwoSeconds) {
  LoginThrottle brake;
  for (const auto delay : {0ms, 125ms, 250ms, 500ms, 1000ms, 2000ms, 2000ms})
    EXPECT_EQ(brake.Delay("a", true, kStart), delay);
}

TEST(LoginThrottle, AGoodLoginWaitsAndForgivesNothing) {
  LoginThrottle brake;
  EXPECT_EQ(brake.Delay("a", false, kStart), 0ms);
  EXPECT_EQ(brake.Delay("a", true, kStart), 0ms);
  EXPECT_EQ(brake.Delay("a", false, kStart), 125ms);
  EXPECT_EQ(brake.Delay("a", false, kStart), 125ms);
  EXPECT_EQ(brake.Delay("b", false, kStart), 0ms);
}

TEST(LoginThrottle, ForgetsAMinuteAfterTheLastFailure) {
  LoginThrottle brake;
  brake.Delay("a", true, kStart);
  brake.Delay("a", true, kStart + 30s);
  EXPECT_EQ(brake.Delay("a", false, kStart + 89s), 250ms);
  EXPECT_EQ(brake.Delay("a", false, kStart + 90s), 0ms);
}

}  // namespace
}  // namespace millrace::net
