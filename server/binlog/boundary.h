#pragma once

#include <cstdint>
#include <memory>

#include "proto/cursor.h"

namespace millrace::binlog {

// A cursor that is cheap to copy and to advance, however long its GTID set: a shared base, and what
// has changed since. The next GTID of the same origin costs no allocation, and any other a small
// one.
class Boundary {
 public:
  // `last` is the GTID of the transaction before `cursor`, if that is known.
  explicit Boundary(Cursor cursor, Gtid last = {});

  // Advances to `after`, which one transaction with `gtid` (null for none) separates from here in
  // the same file and schema version. False if that takes a new base.
  bool TryAdvance(const Position& after, const Gtid* gtid);

  Cursor ToCursor() const;
  // Of the transaction before it, even while an open XA transaction holds the cursor back.
  uint32_t time() const {
    const std::optional<Position>& acknowledged = base().cursor.acknowledged;
    return acknowledged ? acknowledged->timestamp : timestamp_;
  }
  // The bytes of the GTID sets that it does not share with `other`; 0 if those are short.
  size_t MemoryBeyond(const Boundary& other) const {
    return run_->base == other.run_->base ? 0 : base().memory;
  }

 private:
  struct Base {
    Cursor cursor;
    size_t memory;
  };

  // Consecutive GTIDs of one origin. The base holds the first GTID of the first run.
  struct Run {
    std::shared_ptr<const Base> base;
    Gtid first;
    std::shared_ptr<const Run> previous;
    uint64_t previous_end = 0;  // The last number of that run.
    size_t depth = 0;           // How many runs lie before it.
  };

  const Base& base() const { return *run_->base; }

  std::shared_ptr<const Run> run_;
  uint64_t gtid_number_;  // The last of the run.
  uint64_t offset_;
  uint32_t timestamp_;
  uint32_t server_id_;
};

}  // namespace millrace::binlog
