#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <unordered_map>
#include <vector>

#include "client/unit.h"

namespace millrace::client {

// Schedule says which units may run, so that the result is always that of running them serially.
// Units are numbered from 0 as they are added. The Dispatcher owns it, and calls it under its
// mutex. It never fails.
class Schedule {
 public:
  void Add(WriteSet set);

  // Returns units for one worker to run in this order: up to `share` that wait for nothing, then
  // those that wait only for these, up to `most` in all. A unit with `runs_alone` comes by itself.
  std::vector<uint64_t> Take(size_t share, size_t most);
  void Finish(uint64_t unit);

  size_t free() const { return free_.size(); }
  uint64_t done() const { return done_; }  // All below this number are finished.

 private:
  struct Node {
    WriteSet set;
    std::vector<uint64_t> dependents;
    size_t waits_for = 0;
    bool taken = false;
    bool finished = false;
  };
  struct Holders {
    std::optional<uint64_t> writer;
    std::vector<uint64_t> readers;  // Those added since that writer.
    size_t unfinished = 0;
  };

  Node& At(uint64_t unit) { return nodes_[unit - done_]; }
  void AddDependency(uint64_t earlier, uint64_t unit);

  std::deque<Node> nodes_;  // From `done_` on.
  std::unordered_map<uint64_t, Holders> holders_;
  std::set<uint64_t> free_;
  uint64_t done_ = 0;
};

}  // namespace millrace::client
