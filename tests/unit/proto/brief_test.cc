#include <gtest/gtest.h>

#include "base/error.h"
#include "proto/position.h"

namespace millrace {
namespace {

std::string Origin(int number) { return fmt::format("00000000-0000-0000-0000-{:012}", number); }

TEST(Brief, AShortSetIsWhole) {
  const Position position{.gtids = GtidSet::Parse(Origin(1) + ":1-5:9"), .file = "f", .offset = 4};
  EXPECT_EQ(position.Brief(), position.ToString());
  EXPECT_EQ(position.gtids->Brief(), Origin(1) + ":1-5:9");
}

TEST(Brief, ALongSetEndsAtAWholeRange) {
  GtidSet origins, gaps, domains;
  for (uint32_t number = 1; number <= 500; ++number) {
    origins.Add(Origin(static_cast<int>(number)), 1, 1000);
    gaps.Add(Origin(1), 1000 * uint64_t{number}, 1000 * uint64_t{number} + 500);
    domains.Add({.number = 1000, .mariadb = Gtid::MariaDb{number, 1}});
  }
  for (const GtidSet& set : {origins, gaps, domains}) {
    const std::string brief = set.Brief();
    ASSERT_TRUE(brief.ends_with(" and more")) << brief;
    const std::string shown = brief.substr(0, brief.find(' '));
    EXPECT_TRUE(set.ToString().starts_with(shown + (set == gaps ? ":" : ",")));
    EXPECT_LE(shown.size(), 1000);

    const Position position{.gtids = set, .file = "f", .offset = 4};
    EXPECT_LT(position.Brief().size(), 250);
    EXPECT_EQ(position.ToString(), "f:4 (GTID set '" + set.ToString() + "')");
  }
}

}  // namespace
}  // namespace millrace
