#include "server/failover/rivalry.h"

#include <gtest/gtest.h>

namespace millrace::failover {
namespace {

using Verdict = Rivalry::Verdict;

constexpr bool kWritable = true;
constexpr bool kReadOnly = false;

// Transactions `first` to `last` of the server whose UUID repeats `digit`.
GtidSet Range(char digit, uint64_t first, uint64_t last) {
  const auto part = [digit](size_t size) { return std::string(size, digit); };
  GtidSet set;
  if (first <= last) {
    set.Add(part(8) + "-" + part(4) + "-" + part(4) + "-" + part(4) + "-" + part(12), first, last);
  }
  return set;
}

// A server that has the first `a` transactions of A and the first `b` of B.
Look With(bool writable, uint64_t a, uint64_t b) {
  GtidSet executed = Range('a', 1, a);
  executed.Add(Range('b', 1, b));
  return {"db", writable, executed};
}

Verdict AfterThreeLooks(const Look& source, const Look& other, const GtidSet& waived = {}) {
  Rivalry rivalry(3);
  EXPECT_EQ(rivalry.Observe(source, other, waived), Verdict::kNone);
  EXPECT_EQ(rivalry.Observe(source, other, waived), Verdict::kNone);
  return rivalry.Observe(source, other, waived);
}

TEST(Rivalry, JudgesByWhoIsWritableAndWhoLacksWhat) {
  EXPECT_EQ(AfterThreeLooks(With(kWritable, 5, 0), With(kWritable, 5, 0)), Verdict::kNone);
  EXPECT_EQ(AfterThreeLooks(With(kWritable, 5, 0), With(kWritable, 4, 0)), Verdict::kNone);
  EXPECT_EQ(AfterThreeLooks(With(kWritable, 5, 0), With(kReadOnly, 4, 1)), Verdict::kNone);
  EXPECT_EQ(AfterThreeLooks(With(kReadOnly, 5, 0), With(kReadOnly, 5, 1)), Verdict::kNone);
  EXPECT_EQ(AfterThreeLooks(With(kWritable, 5, 0), With(kWritable, 5, 1)), Verdict::kOtherIsAhead);
  EXPECT_EQ(AfterThreeLooks(With(kReadOnly, 5, 0), With(kWritable, 5, 1)), Verdict::kOtherLeads);
  EXPECT_EQ(AfterThreeLooks(With(kReadOnly, 5, 0), With(kWritable, 4, 1)), Verdict::kOtherLeads);
  EXPECT_EQ(AfterThreeLooks(With(kWritable, 5, 0), With(kWritable, 4, 1)), Verdict::kDiverged);
}

TEST(Rivalry, SaysNothingWithoutGtids) {
  EXPECT_EQ(AfterThreeLooks({"db", kReadOnly}, With(kWritable, 5, 1)), Verdict::kNone);
  EXPECT_EQ(AfterThreeLooks(With(kWritable, 5, 0), {"db", kWritable}), Verdict::kNone);
}

TEST(Rivalry, ServersThatReplicateBothWaysNeverDiverge) {
  Rivalry rivalry(3);
  for (uint64_t now = 3; now < 20; ++now) {
    EXPECT_EQ(rivalry.Observe(With(kWritable, now, now - 2), With(kWritable, now - 2, now), {}),
              Verdict::kNone);
  }
}

TEST(Rivalry, NamesAllThatStaysMissingAndEndsWhenItArrives) {
  Rivalry rivalry(3);
  for (const uint64_t written : {1, 2, 3, 3, 4}) {
    rivalry.Observe(With(kWritable, 5 + written, 0), With(kWritable, 5, written), {});
  }
  EXPECT_EQ(rivalry.only_source(), Range('a', 6, 8));
  EXPECT_EQ(rivalry.only_other(), Range('b', 1, 3));
  EXPECT_EQ(rivalry.Observe(With(kWritable, 9, 4), With(kWritable, 5, 4), {}), Verdict::kNone);
}

TEST(Rivalry, WaivesExactlyWhatIsNamed) {
  const Look source = With(kWritable, 6, 0);
  const Look other = With(kWritable, 5, 2);
  EXPECT_EQ(AfterThreeLooks(source, other, Range('b', 1, 2)), Verdict::kNone);
  EXPECT_EQ(AfterThreeLooks(source, other, Range('b', 1, 1)), Verdict::kDiverged);
  EXPECT_EQ(AfterThreeLooks(source, other, Range('a', 6, 6)), Verdict::kOtherIsAhead);
}

TEST(Rivalry, APartialWaiverDoesNotLiftTheVerdictForAMoment) {
  Rivalry rivalry(3);
  for (const uint64_t errant : {1, 2, 2, 2}) {
    rivalry.Observe(With(kWritable, 6, 0), With(kWritable, 5, errant), {});
  }
  EXPECT_EQ(rivalry.Observe(With(kWritable, 6, 0), With(kWritable, 5, 2), Range('b', 1, 1)),
            Verdict::kDiverged);
}

}  // namespace
}  // namespace millrace::failover
