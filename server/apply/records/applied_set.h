#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace millrace::apply {

// A Range is a run of one origin's transactions, each of which was applied or is not for the
// target.
struct Range {
  std::string origin;
  uint64_t first = 0;
  uint64_t last = 0;
  int64_t newest = 0;  // The latest of their times, in seconds.

  bool operator==(const Range&) const = default;
};

// AppliedSet is a set of transactions, kept as ranges. It merges only ranges that touch, so it
// never covers a transaction that is still under way. It is a plain value, without a lock.
class AppliedSet {
 public:
  void Add(Range range);
  void Remove(const std::string& origin);
  std::optional<Range> Find(const std::string& origin, uint64_t number) const;
  // Whether `transaction` shows a binlog reset: it is newer than the range that has its number, or
  // it has a lower number and a later time than every range of its origin.
  bool Contradicts(const Range& transaction) const;
  std::vector<Range> ranges() const;

 private:
  std::map<std::pair<std::string, uint64_t>, Range> by_last_;
};

}  // namespace millrace::apply
