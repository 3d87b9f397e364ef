#include "base/lookout.h"

#include <gtest/gtest.h>

#include <future>

namespace millrace {
namespace {

using namespace std::chrono_literals;

class LookoutTest : public ::testing::Test {
 protected:
  Lookout lookout_;
  Wakeup wakeup_;
  std::stop_source stop_;
};

TEST_F(LookoutTest, ASleeperWakesOnlyWhenItHasWork) {
  int looks = 0;
  EXPECT_TRUE(lookout_.Sleep({}, wakeup_, 1ms, [&looks] { return ++looks >= 5; }));
  EXPECT_GE(looks, 5);
}

TEST_F(LookoutTest, AFailedLookWakesTheSleeper) {
  EXPECT_TRUE(lookout_.Sleep({}, wakeup_, 1ms, []() -> bool { throw std::runtime_error("no"); }));
}

TEST_F(LookoutTest, ALongPeriodDoesNotHoldUpAShortOne) {
  auto slow = std::async(std::launch::async, [this] {
    return lookout_.Sleep(stop_.get_token(), wakeup_, 1h, [] { return false; });
  });
  Wakeup own;
  for (int turn = 0; turn < 20; ++turn)
    EXPECT_TRUE(lookout_.Sleep({}, own, 1ms, [] { return true; }));
  stop_.request_stop();
  EXPECT_FALSE(slow.get());
}

TEST_F(LookoutTest, ANotificationEndsTheSleep) {
  wakeup_.Notify();
  EXPECT_TRUE(lookout_.Sleep({}, wakeup_, 1h, [] { return false; }));
}

}  // namespace
}  // namespace millrace
