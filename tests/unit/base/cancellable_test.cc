#include "base/cancellable.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <future>
#include <thread>

#include "tests/support/expect_error.h"

namespace millrace {
namespace {

using testing::Fails;

TEST(Cancellable, GivesTheResultOrTheFailureOfTheCall) {
  const std::stop_source stop;
  EXPECT_EQ(CallCancellable(stop.get_token(), [] { return 7; }), 7);
  EXPECT_THAT([&] { RunCancellable(stop.get_token(), [] { Fail(ErrorKind::kRefused, "no"); }); },
              Fails(ErrorKind::kRefused, "no"));
}

TEST(Cancellable, StartsNothingAfterAStop) {
  std::stop_source stop;
  stop.request_stop();
  EXPECT_THAT([&] { RunCancellable(stop.get_token(), [] { ADD_FAILURE(); }); },
              Fails(ErrorKind::kCancelled, "stopped"));
}

TEST(Cancellable, AStopReturnsWhileTheCallHangsAndTheCallKeepsWhatItOwns) {
  std::stop_source stop;
  std::promise<void> release;
  auto owned = std::make_shared<int>();
  const std::weak_ptr<int> watched = owned;
  auto hang = [stop, released = release.get_future().share(), owned = std::move(owned)]() mutable {
    stop.request_stop();
    released.wait();
  };
  EXPECT_THAT([&] { RunCancellable(stop.get_token(), std::move(hang)); },
              Fails(ErrorKind::kCancelled, "stopped"));
  EXPECT_FALSE(watched.expired());
  release.set_value();
  while (!watched.expired()) std::this_thread::yield();
}

TEST(CancellableDeathTest, AnExitKeepsItsStatusAndCleansUpNoLibraryUnderAHungCall) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_under_a_hung_call = [] {
    std::atexit([] { std::abort(); });
    std::stop_source stop;
    try {
      RunCancellable(stop.get_token(), [stop]() mutable {
        stop.request_stop();
        std::this_thread::sleep_for(std::chrono::hours(1));
      });
    } catch (const Error&) {
      std::exit(3);
    }
  };
  EXPECT_EXIT(exit_under_a_hung_call(), ::testing::ExitedWithCode(3), "");
}

}  // namespace
}  // namespace millrace
