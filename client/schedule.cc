#include "client/schedule.h"

#include <algorithm>

namespace millrace::client {

void Schedule::Add(WriteSet set) {
  constexpr uint64_t kEverything = 0;
  std::vector<Lock>& locks = set.locks;
  locks.push_back({kEverything, set.runs_alone});
  std::ranges::sort(locks, {},
                    [](const Lock& lock) { return std::pair(lock.key, !lock.exclusive); });
  locks.erase(std::ranges::unique(locks, {}, &Lock::key).begin(), locks.end());

  const uint64_t unit = done_ + nodes_.size();
  Node& node = nodes_.emplace_back(Node{std::move(set)});
  for (const Lock& lock : node.set.locks) {
    Holders& holders = holders_[lock.key];
    ++holders.unfinished;
    if (holders.writer) AddDependency(*holders.writer, unit);
    std::vector<uint64_t>& readers = holders.readers;
    if (lock.exclusive) {
      for (const uint64_t reader : readers) AddDependency(reader, unit);
      readers.clear();
      holders.writer = unit;
      continue;
    }
    // Drop finished readers, or the list of a key that always has a reader would grow for ever.
    if (!readers.empty() && readers[readers.size() / 2] < done_) {
      readers.erase(readers.begin(), std::ranges::lower_bound(readers, done_));
    }
    readers.push_back(unit);
  }
  if (node.waits_for == 0) free_.insert(unit);
}

void Schedule::AddDependency(uint64_t earlier, uint64_t unit) {
  if (earlier < done_ || At(earlier).finished) return;
  std::vector<uint64_t>& dependents = At(earlier).dependents;
  if (!dependents.empty() && dependents.back() == unit) return;
  dependents.push_back(unit);
  ++At(unit).waits_for;
}

std::vector<uint64_t> Schedule::Take(size_t share, size_t most) {
  std::vector<uint64_t> group;
  std::set<uint64_t> next;
  for (; share > 0 && next.size() < most && !free_.empty(); --share) {
    next.insert(free_.extract(free_.begin()));
  }
  std::unordered_map<uint64_t, size_t> met;  // How many of a unit's waits are for this group.
  while (!next.empty() && group.size() < most) {
    Node& node = At(group.emplace_back(next.extract(next.begin()).value()));
    node.taken = true;
    if (node.set.runs_alone) break;
    for (const uint64_t dependent : node.dependents) {
      if (++met[dependent] == At(dependent).waits_for && !At(dependent).set.runs_alone)
        next.insert(dependent);
    }
  }
  for (const uint64_t left : next) {
    if (At(left).waits_for == 0) free_.insert(left);
  }
  return group;
}

void Schedule::Finish(uint64_t unit) {
  Node& node = At(unit);
  node.finished = true;
  for (const uint64_t dependent : node.dependents) {
    if (--At(dependent).waits_for == 0 && !At(dependent).taken) free_.insert(dependent);
  }
  for (const Lock& lock : node.set.locks) {
    const auto holders = holders_.find(lock.key);
    if (--holders->second.unfinished == 0) holders_.erase(holders);
  }
  for (; !nodes_.empty() && nodes_.front().finished; ++done_) nodes_.pop_front();
}

}  // namespace millrace::client
