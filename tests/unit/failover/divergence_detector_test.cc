#include "server/failover/divergence_detector.h"

#include <gtest/gtest.h>

namespace millrace::failover {
namespace {

using Verdict = DivergenceDetector::Verdict;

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
ProbeResult With(bool writable, uint64_t a, uint64_t b) {
  GtidSet executed = Range('a', 1, a);
  executed.Add(Range('b', 1, b));
  return {"db", writable, executed};
}

Verdict AfterThreeProbes(const ProbeResult& source, const ProbeResult& other,
                         const GtidSet& waived = {}) {
  DivergenceDetector divergence(3);
  EXPECT_EQ(divergence.Observe(source, other, waived), Verdict::kNone);
  EXPECT_EQ(divergence.Observe(source, other, waived), Verdict::kNone);
  return divergence.Observe(source, other, waived);
}

TEST(DivergenceDetector, JudgesByWhoIsWritableAndWhoLacksWhat) {
  EXPECT_EQ(AfterThreeProbes(With(kWritable, 5, 0), With(kWritable, 5, 0)), Verdict::kNone);
  EXPECT_EQ(AfterThreeProbes(With(kWritable, 5, 0), With(kWritable, 4, 0)), Verdict::kNone);
  EXPECT_EQ(AfterThreeProbes(With(kWritable, 5, 0), With(kReadOnly, 4, 1)), Verdict::kNone);
  EXPECT_EQ(AfterThreeProbes(With(kReadOnly, 5, 0), With(kReadOnly, 5, 1)), Verdict::kNone);
  EXPECT_EQ(AfterThreeProbes(With(kWritable, 5, 0), With(kWritable, 5, 1)), Verdict::kOtherIsAhead);
  EXPECT_EQ(AfterThreeProbes(With(kReadOnly, 5, 0), With(kWritable, 5, 1)), Verdict::kOtherLeads);
  EXPECT_EQ(AfterThreeProbes(With(kReadOnly, 5, 0), With(kWritable, 4, 1)), Verdict::kOtherLeads);
  EXPECT_EQ(AfterThreeProbes(With(kWritable, 5, 0), With(kWritable, 4, 1)), Verdict::kDiverged);
}

TEST(DivergenceDetector, SaysNothingWithoutGtids) {
  EXPECT_EQ(AfterThreeProbes({"db", kReadOnly}, With(kWritable, 5, 1)), Verdict::kNone);
  EXPECT_EQ(AfterThreeProbes(With(kWritable, 5, 0), {"db", kWritable}), Verdict::kNone);
}

TEST(DivergenceDetector, ServersThatReplicateBothWaysNeverDiverge) {
  DivergenceDetector divergence(3);
  for (uint64_t now = 3; now < 20; ++now) {
    EXPECT_EQ(divergence.Observe(With(kWritable, now, now - 2), With(kWritable, now - 2, now), {}),
              Verdict::kNone);
  }
}

TEST(DivergenceDetector, NamesAllThatStaysMissingAndEndsWhenItArrives) {
  DivergenceDetector divergence(3);
  for (const uint64_t written : {1, 2, 3, 3, 4}) {
    divergence.Observe(With(kWritable, 5 + written, 0), With(kWritable, 5, written), {});
  }
  EXPECT_EQ(divergence.only_source(), Range('a', 6, 8));
  EXPECT_EQ(divergence.only_other(), Range('b', 1, 3));
  EXPECT_EQ(divergence.Observe(With(kWritable, 9, 4), With(kWritable, 5, 4), {}), Verdict::kNone);
}

TEST(DivergenceDetector, WaivesExactlyWhatIsNamed) {
  const ProbeResult source = With(kWritable, 6, 0);
  const ProbeResult other = With(kWritable, 5, 2);
  EXPECT_EQ(AfterThreeProbes(source, other, Range('b', 1, 2)), Verdict::kNone);
  EXPECT_EQ(AfterThreeProbes(source, other, Range('b', 1, 1)), Verdict::kDiverged);
  EXPECT_EQ(AfterThreeProbes(source, other, Range('a', 6, 6)), Verdict::kOtherIsAhead);
}

TEST(DivergenceDetector, APartialWaiverDoesNotLiftTheVerdictForAMoment) {
  DivergenceDetector divergence(3);
  for (const uint64_t errant : {1, 2, 2, 2}) {
    divergence.Observe(With(kWritable, 6, 0), With(kWritable, 5, errant), {});
  }
  EXPECT_EQ(divergence.Observe(With(kWritable, 6, 0), With(kWritable, 5, 2), Range('b', 1, 1)),
            Verdict::kDiverged);
}

}  // namespace
}  // namespace millrace::failover
