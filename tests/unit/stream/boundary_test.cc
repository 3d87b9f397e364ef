#include "server/binlog/boundary.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

namespace millrace::binlog {
namespace {

// Origins write in any order, and leave gaps.
void ExpectExactCursors(bool mariadb) {
  std::mt19937 chance(1);
  Cursor cursor{.position = {.gtids = GtidSet(), .file = "f"}};
  Boundary boundary(cursor);
  std::vector<std::pair<Boundary, Cursor>> kept;
  std::map<uint32_t, uint64_t> numbers;
  int bases = 0;
  for (int transaction = 0; transaction < 2000; ++transaction) {
    const uint32_t origin = chance() % 3;
    Gtid gtid{.number = numbers[origin] += chance() % 10 == 0 ? 2 : 1};
    if (mariadb) {
      gtid.mariadb = {origin, static_cast<uint32_t>(chance() % 2)};
    } else {
      gtid.source = fmt::format("00000000-0000-0000-0000-{:012}", origin);
    }
    cursor.position.gtids->Add(gtid);
    cursor.position.offset += 100;
    if (!boundary.TryAdvance(cursor.position, &gtid)) {
      boundary = Boundary(cursor, gtid);
      ++bases;
    }
    kept.emplace_back(boundary, cursor);
  }
  for (const auto& [each, expected] : kept) ASSERT_EQ(each.ToCursor(), expected);
  EXPECT_GT(bases, 0);
  EXPECT_LT(bases, 10);
}

TEST(Boundary, SharesItsGtidSetWhileOriginsWriteInTurn) { ExpectExactCursors(false); }

TEST(Boundary, SharesItsGtidSetWhileDomainsWriteInTurn) { ExpectExactCursors(true); }

}  // namespace
}  // namespace millrace::binlog
