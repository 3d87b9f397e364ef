#include "base/idle_poller.h"

#include <gtest/gtest.h>

#include <future>

namespace millrace {
namespace {

using namespace std::chrono_literals;

class IdlePollerTest : public ::testing::Test {
 protected:
  IdlePoller poller_;
  Wakeup wakeup_;
  std::stop_source stop_;
};

TEST_F(IdlePollerTest, ASleeperWakesOnlyWhenItHasWork) {
  int looks = 0;
  EXPECT_TRUE(poller_.Sleep({}, wakeup_, 1ms, [&looks] { return ++looks >= 5; }));
  EXPECT_GE(looks, 5);
}

TEST_F(IdlePollerTest, AFailedLookWakesTheSleeper) {
  EXPECT_TRUE(poller_.Sleep({}, wakeup_, 1ms, []() -> bool { throw std::runtime_error("no"); }));
}

TEST_F(IdlePollerTest, ALongPeriodDoesNotHoldUpAShortOne) {
  auto slow = std::async(std::launch::async, [this] {
    return poller_.Sleep(stop_.get_token(), wakeup_, 1h, [] { return false; });
  });
  Wakeup own;
  for (int turn = 0; turn < 20; ++turn)
    EXPECT_TRUE(poller_.Sleep({}, own, 1ms, [] { return true; }));
  stop_.request_stop();
  EXPECT_FALSE(slow.get());
}

TEST_F(IdlePollerTest, ANotificationEndsTheSleep) {
  wakeup_.Notify();
  EXPECT_FALSE(poller_.Sleep({}, wakeup_, 1h, [] { return false; }));
}

}  // namespace
}  // namespace millrace
