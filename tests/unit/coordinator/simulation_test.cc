#include "tests/unit/coordinator/simulation.h"

#include <gtest/gtest.h>

#include <iostream>

namespace millrace::coordinator {
namespace {

TEST(Simulation, KeepsItsInvariantsInTenThousandInterleavings) {
  CaseCounts stats;
  std::map<std::string, std::vector<uint64_t>> seeds_by_violation;
  for (uint64_t seed = 1; seed <= 10'000; ++seed) {
    const std::string violation = Simulation(seed, stats).Run();
    if (!violation.empty()) seeds_by_violation[violation].push_back(seed);
  }
  for (const auto& [violation, seeds] : seeds_by_violation) {
    ADD_FAILURE() << violation << ", with " << seeds.size() << " seeds; the first is " << seeds[0];
  }
  for (const char* name : {
           "a commit was lost",
           "its answer was lost",
           "others ran within a call",
           "a process read stale data",
           "a process froze within a call until its session was over",
           "a leader was killed",
           "a leader came back unaware of its expiry",
           "a node waited out its former session",
           "`running` was deleted",
           "a leader handed over",
           "the lead changed",
           "a gate was paused",
           "a lease ran out",
           "a save landed",
           "a past term sent a write",
           "an edit landed",
           "a leader took an edit",
           "a cursor moved while it was being edited",
           "recovery waited for a session's end",
       }) {
    std::cout << fmt::format("{:>8}  {}\n", stats[name], name);
    EXPECT_GE(stats[name], 200) << name;
  }
}

TEST(Simulation, IsDecidedByItsSeed) {
  const auto tally_of = [](uint64_t seed) {
    CaseCounts stats;
    Simulation(seed, stats).Run();
    return stats;
  };
  EXPECT_EQ(tally_of(1), tally_of(1));
  EXPECT_NE(tally_of(1), tally_of(2));
}

}  // namespace
}  // namespace millrace::coordinator
