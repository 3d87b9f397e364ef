#include "server/apply/records/applied_set.h"

#include <algorithm>
#include <ranges>

namespace millrace::apply {

void AppliedSet::Add(Range range) {
  auto next = by_last_.lower_bound({range.origin, std::max<uint64_t>(range.first, 1) - 1});
  while (next != by_last_.end() && next->second.origin == range.origin &&
         std::max<uint64_t>(next->second.first, 1) - 1 <= range.last) {
    range.first = std::min(range.first, next->second.first);
    range.last = std::max(range.last, next->second.last);
    range.newest = std::max(range.newest, next->second.newest);
    next = by_last_.erase(next);
  }
  by_last_.emplace(std::pair(range.origin, range.last), range);
}

void AppliedSet::Remove(const std::string& origin) {
  by_last_.erase(by_last_.lower_bound({origin, 0}), by_last_.upper_bound({origin, UINT64_MAX}));
}

std::optional<Range> AppliedSet::Find(const std::string& origin, uint64_t number) const {
  const auto found = by_last_.lower_bound({origin, number});
  if (found == by_last_.end() || found->second.origin != origin || found->second.first > number)
    return std::nullopt;
  return found->second;
}

bool AppliedSet::Contradicts(const Range& transaction) const {
  if (const std::optional<Range> found = Find(transaction.origin, transaction.last))
    return transaction.newest > found->newest;
  const auto first = by_last_.lower_bound({transaction.origin, 0});
  const auto end = by_last_.upper_bound({transaction.origin, UINT64_MAX});
  return first != end && std::all_of(first, end, [&](const auto& each) {
           return transaction.last < each.second.first && transaction.newest > each.second.newest;
         });
}

std::vector<Range> AppliedSet::ranges() const {
  const auto all = std::views::values(by_last_);
  return {all.begin(), all.end()};
}

}  // namespace millrace::apply
