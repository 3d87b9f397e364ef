#include "server/apply/records/applied_set.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace millrace::apply {
namespace {

TEST(AppliedSet, MergesOnlyWhatTouchesWithinAnOrigin) {
  AppliedSet set;
  set.Add({"a", 1, 2, 30});
  set.Add({"a", 4, 4, 20});
  set.Add({"b", 3, 3, 40});
  EXPECT_EQ(set.ranges().size(), 3);
  EXPECT_FALSE(set.Find("a", 3));
  set.Add({"a", 3, 3, 10});
  EXPECT_EQ(set.ranges(), (std::vector<Range>{{"a", 1, 4, 30}, {"b", 3, 3, 40}}));
}

TEST(AppliedSet, HoldsExactlyWhatWasAddedInAnyOrder) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    AppliedSet set;
    std::set<uint64_t> model;
    for (int i = 0; i < 12; ++i) {
      const uint64_t first = random() % 40;
      const uint64_t last = first + random() % 4;
      set.Add({"a", first, last});
      for (uint64_t number = first; number <= last; ++number) model.insert(number);
    }
    size_t runs = 0;
    for (uint64_t number = 0; number < 50; ++number) {
      ASSERT_EQ(set.Find("a", number).has_value(), model.contains(number));
      runs += model.contains(number) && !model.contains(number + 1) ? 1 : 0;
    }
    ASSERT_EQ(set.ranges().size(), runs);
  }
}

TEST(AppliedSet, ANewerTransactionWithAnOldNumberContradictsIt) {
  AppliedSet set;
  set.Add({"a", 5, 9, 100});
  set.Add({"a", 11, 11, 100});
  EXPECT_TRUE(set.Contradicts({"a", 7, 7, 101}));
  EXPECT_TRUE(set.Contradicts({"a", 1, 1, 101}));
  EXPECT_FALSE(set.Contradicts({"a", 7, 7, 100}));
  EXPECT_FALSE(set.Contradicts({"a", 4, 4, 100}));
  EXPECT_FALSE(set.Contradicts({"a", 10, 10, 101}));  // A slower worker's.
  EXPECT_FALSE(set.Contradicts({"a", 12, 12, 101}));
  EXPECT_FALSE(set.Contradicts({"b", 1, 1, 101}));
}

}  // namespace
}  // namespace millrace::apply
