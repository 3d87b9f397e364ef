#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <unordered_map>
#include <vector>

#include "client/unit.h"

namespace millrace::client {

// Says which units may run, so that any schedule gives the serial result. Units are numbered from 0
// as they are added. It has no threads and no clock.
class Schedule {
 public:
  void Add(WriteSet set);

  // Units that one worker may run in this order: up to `share` that are free, and, up to `most` in
  // all, those that wait for nothing else. One that runs alone comes alone.
  std::vector<uint64_t> Take(size_t share, size_t most);
  void Finish(uint64_t unit);

  size_t free() const { return free_.size(); }
  uint64_t done() const { return done_; }  // All below this number are finished.

 private:
  struct Node {
    WriteSet set;
    std::vector<uint64_t> followers;
    size_t waits_for = 0;
    bool taken = false;
    bool finished = false;
  };
  struct Holders {
    std::optional<uint64_t> writer;
    std::vector<uint64_t> readers;  // Since that writer.
    size_t unfinished = 0;
  };

  Node& At(uint64_t unit) { return nodes_[unit - done_]; }
  void Follow(uint64_t earlier, uint64_t unit);

  std::deque<Node> nodes_;  // From `done_` on.
  std::unordered_map<uint64_t, Holders> holders_;
  std::set<uint64_t> free_;
  uint64_t done_ = 0;
};

}  // namespace millrace::client
