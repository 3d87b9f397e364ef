#include "server/verify/multiset.h"

#include <gmock/gmock.h>

#include "tests/unit/verify/fake_table.h"

namespace millrace::verify {
namespace {

using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using Lines = std::vector<std::string>;

// Returns each difference as its finding, the source's count and the target's count.
auto CountDifferences(const Lines& source, const Lines& target,
                      const AwaitTarget& await = CaughtUp) {
  std::vector<std::tuple<Finding, uint64_t, uint64_t>> found;
  const uint64_t rows =
      CompareMultisets(DigestsOf(source), DigestsOf(target), await, [&](const Rechecked& batch) {
        for (const KeyReport& row : batch.rows)
          found.emplace_back(row.finding, row.counts->source, row.counts->target);
        return true;
      });
  EXPECT_EQ(rows, source.size());
  return found;
}

TEST(CompareMultisets, TheOrderOfRowsDoesNotMatter) {
  EXPECT_THAT(CountDifferences({"a", "b", "a"}, {"b", "a", "a"}), IsEmpty());
}

TEST(CompareMultisets, CountsEachCopyOfARow) {
  EXPECT_THAT(
      CountDifferences({"a", "a", "a", "same"}, {"a", "b", "b", "same"}),
      UnorderedElementsAre(std::tuple(Finding::kMissing, 3, 1), std::tuple(Finding::kExtra, 0, 2)));
}

TEST(CompareMultisets, FindsDifferentRowsThatShareABucket) {
  const auto twice = [](char last) -> RowDigests {
    return [digest = std::string(15, 'x') + last](const auto& visit) {
      visit(digest);
      visit(digest);
    };
  };
  size_t differences = 0;
  CompareMultisets(twice('a'), twice('b'), CaughtUp, [&](const Rechecked& batch) {
    differences += batch.rows.size();
    return true;
  });
  EXPECT_EQ(differences, 2);
}

TEST(CompareMultisets, RowsThatArriveLateAreNoDifference) {
  const Lines source = {"a", "a"};
  Lines target = {"a"};
  const auto catch_up = [&] {
    target = source;
    return "";
  };
  EXPECT_THAT(CountDifferences(source, target, catch_up), IsEmpty());
}

}  // namespace
}  // namespace millrace::verify
