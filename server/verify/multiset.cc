#include "server/verify/multiset.h"

#include <algorithm>
#include <unordered_map>

#include "base/byte_reader.h"
#include "base/threads.h"

namespace millrace::verify {
namespace {

constexpr size_t kBuckets = size_t{1} << 18;
constexpr uint64_t kMostRowsCounted = 400'000;  // In one scan of both servers.
constexpr size_t kMostRechecked = 20'000;

// Bucket sums the rows whose digests start alike. With XOR, equal rows would cancel out.
struct Bucket {
  uint64_t rows = 0;
  uint64_t sum = 0;
  bool operator==(const Bucket&) const = default;
};

size_t BucketOf(std::string_view digest) { return ByteReader(digest).U32() % kBuckets; }

std::vector<Bucket> SumUp(const RowDigests& table) {
  std::vector<Bucket> buckets(kBuckets);
  table([&buckets](std::string_view digest) {
    Bucket& bucket = buckets[BucketOf(digest)];
    ++bucket.rows;
    bucket.sum += ByteReader(digest.substr(8)).U64();
  });
  return buckets;
}

// Returns the digests in the chosen buckets whose counts differ between the servers.
std::vector<std::string> UnequalIn(const std::vector<bool>& chosen, const RowDigests& source,
                                   const RowDigests& target) {
  std::unordered_map<std::string, int64_t> surplus;
  for (const RowDigests* table : {&source, &target}) {
    (*table)([&](std::string_view digest) {
      if (chosen[BucketOf(digest)]) surplus[std::string(digest)] += table == &source ? 1 : -1;
    });
  }
  std::vector<std::string> digests;
  for (const auto& [digest, count] : surplus) {
    if (count != 0) digests.push_back(digest);
  }
  std::ranges::sort(digests);
  return digests;
}

}  // namespace

uint64_t CompareMultisets(const RowDigests& source, const RowDigests& target,
                          const AwaitTarget& await,
                          const std::function<bool(Rechecked)>& on_rechecked) {
  auto summing = RunAsync([&target] { return SumUp(target); });
  const std::vector<Bucket> original = SumUp(source);
  const std::vector<Bucket> copy = summing.get();
  uint64_t rows = 0;
  for (const Bucket& bucket : original) rows += bucket.rows;
  for (size_t next = 0; next < kBuckets;) {
    std::vector<bool> chosen(kBuckets);
    uint64_t chosen_rows = 0;
    for (; next < kBuckets && chosen_rows < kMostRowsCounted; ++next) {
      if (original[next] == copy[next]) continue;
      chosen[next] = true;
      chosen_rows += original[next].rows + copy[next].rows;
    }
    if (chosen_rows == 0) break;
    const std::vector<std::string> digests = UnequalIn(chosen, source, target);
    for (std::span rest(digests); !rest.empty();) {
      const auto batch = rest.first(std::min(kMostRechecked, rest.size()));
      rest = rest.subspan(batch.size());
      if (!on_rechecked(RecheckCounts(source, target, await, {batch.begin(), batch.end()})))
        return rows;
    }
  }
  return rows;
}

}  // namespace millrace::verify
