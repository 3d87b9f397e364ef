#include "net/login_brake.h"

#include <gtest/gtest.h>

namespace millrace::net {
namespace {

using namespace std::chrono_literals;

const LoginBrake::Clock::time_point kStart(1h);

TEST(LoginBrake, DoublesUpToTwoSeconds) {
  LoginBrake brake;
  for (const auto delay : {0ms, 125ms, 250ms, 500ms, 1000ms, 2000ms, 2000ms})
    EXPECT_EQ(brake.Delay("a", true, kStart), delay);
}

TEST(LoginBrake, AGoodLoginWaitsAndForgivesNothing) {
  LoginBrake brake;
  EXPECT_EQ(brake.Delay("a", false, kStart), 0ms);
  EXPECT_EQ(brake.Delay("a", true, kStart), 0ms);
  EXPECT_EQ(brake.Delay("a", false, kStart), 125ms);
  EXPECT_EQ(brake.Delay("a", false, kStart), 125ms);
  EXPECT_EQ(brake.Delay("b", false, kStart), 0ms);
}

TEST(LoginBrake, ForgetsAMinuteAfterTheLastFailure) {
  LoginBrake brake;
  brake.Delay("a", true, kStart);
  brake.Delay("a", true, kStart + 30s);
  EXPECT_EQ(brake.Delay("a", false, kStart + 89s), 250ms);
  EXPECT_EQ(brake.Delay("a", false, kStart + 90s), 0ms);
}

}  // namespace
}  // namespace millrace::net
