#include "base/executor.h"

#include <future>

#include "tests/support/expect_error.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

TEST(Executor, RunsTasksInTheOrderOfTheirTimes) {
  const auto executor = StartExecutor("test");
  std::string order;
  std::promise<void> last;
  executor->Run([&] {
    executor->Post(1h, [&] { order += "never"; });
    executor->Post({}, [&] { order += 'a'; });
    executor->Post({}, [&] { order += 'b'; });
    executor->Post(1ms, [&] { last.set_value(); });
  });
  last.get_future().wait();
  executor->Join();
  EXPECT_EQ(order, "ab");
}

TEST(Executor, RunThrowsWhatItsTaskThrows) {
  const auto executor = StartExecutor("test");
  EXPECT_THAT([&] { executor->Run([] { Fail({ErrorKind::kRefused, Cause::kPurged}, "gone"); }); },
              testing::Fails(Cause::kPurged, "gone"));
}

TEST(Executor, APolledTaskWaitsForItsConditionWhileOthersRun) {
  const auto executor = StartExecutor("test");
  int count = 0;  // It needs no lock, as the condition never runs beside a task.
  std::promise<int> seen;
  executor->PostWhen(1ms, [&] { return count >= 100; }, [&] { seen.set_value(count); });
  for (int turn = 0; turn < 100; ++turn) executor->Run([&] { ++count; });
  EXPECT_EQ(seen.get_future().get(), 100);
}

TEST(Executor, JoinReleasesEveryCallerOfRun) {
  const auto executor = StartExecutor("the owner");
  const auto run_until_refused = [&] {
    while (true) executor->Run([] {});
  };
  std::array callers = {std::async(std::launch::async, run_until_refused),
                        std::async(std::launch::async, run_until_refused)};
  executor->Run([] {});
  executor->Join();
  for (std::future<void>& caller : callers) {
    const std::shared_future<void> result = caller.share();
    EXPECT_THAT([&] { result.get(); },
                testing::Fails(ErrorKind::kCancelled, "the owner is stopping"));
  }
}

}  // namespace
}  // namespace millrace
