#include "client/schedule.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

namespace millrace::client {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

bool Conflict(const WriteSet& one, const WriteSet& other) {
  for (const Lock& a : one.locks) {
    for (const Lock& b : other.locks) {
      if (a.key == b.key && (a.exclusive || b.exclusive)) return true;
    }
  }
  return one.runs_alone || other.runs_alone;
}

// Adds, takes and finishes at random, and compares each step with a search of all pairs.
void CheckRandomSchedule(uint32_t seed) {
  constexpr size_t kUnits = 60;
  std::mt19937 random(seed);
  const size_t keys = 1 + random() % 30;
  Schedule schedule;
  std::vector<WriteSet> sets;
  std::set<uint64_t> taken;
  std::set<uint64_t> finished;
  std::vector<std::vector<uint64_t>> running;
  const auto may_run = [&](uint64_t unit, const std::set<uint64_t>& after) {
    for (uint64_t earlier = 0; earlier < unit; ++earlier) {
      if (!after.contains(earlier) && Conflict(sets[earlier], sets[unit])) return false;
    }
    return true;
  };
  while (finished.size() < kUnits) {
    const uint64_t step = random() % 4;
    if (step < 2 && sets.size() < kUnits) {
      WriteSet& set = sets.emplace_back(WriteSet{.runs_alone = random() % 20 == 0});
      for (size_t locks = random() % 4; locks > 0; --locks) {
        set.locks.push_back({1 + random() % keys, random() % 3 != 0});
      }
      schedule.Add(set);
    } else if (step == 2 && schedule.free() > 0) {
      const size_t most = 1 + random() % 6;
      const auto& group = running.emplace_back(schedule.Take(1 + random() % 3, most));
      ASSERT_TRUE(!group.empty() && group.size() <= most);
      std::set<uint64_t> before = finished;
      for (const uint64_t unit : group) {
        ASSERT_TRUE(taken.insert(unit).second) << unit;
        ASSERT_TRUE(may_run(unit, before)) << unit;
        ASSERT_TRUE(!sets[unit].runs_alone || group.size() == 1) << unit;
        before.insert(unit);
      }
    } else if (step == 3 && !running.empty()) {
      std::swap(running[random() % running.size()], running.back());
      for (const uint64_t unit : running.back()) {
        schedule.Finish(unit);
        finished.insert(unit);
      }
      running.pop_back();
    } else {
      continue;
    }
    uint64_t done = 0;
    while (finished.contains(done)) ++done;
    ASSERT_EQ(schedule.done(), done);
    size_t free = 0;
    for (uint64_t unit = done; unit < sets.size(); ++unit) {
      if (!taken.contains(unit) && may_run(unit, finished)) ++free;
    }
    ASSERT_EQ(schedule.free(), free);
  }
}

TEST(Schedule, FreesExactlyTheUnitsWithNoUnfinishedConflictBeforeThem) {
  for (uint32_t seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    CheckRandomSchedule(seed);
  }
}

TEST(Schedule, GivesAChainToOneWorker) {
  Schedule schedule;
  for (int unit = 0; unit < 4; ++unit) schedule.Add({{Lock{7}}});
  EXPECT_THAT(schedule.Take(1, 3), ElementsAre(0, 1, 2));
  EXPECT_THAT(schedule.Take(1, 3), IsEmpty());
}

}  // namespace
}  // namespace millrace::client
