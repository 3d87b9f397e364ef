#pragma once

#include <cstdint>
#include <memory>

#include "proto/cursor.h"

namespace millrace::binlog {

// Boundary is the cursor between two transactions, in a form that is cheap to copy and to advance
// however long its GTID set is: a shared, immutable base, and the GTIDs added since. The next GTID
// of the same origin costs no allocation. It is a value, so any thread may hold a copy.
class Boundary {
 public:
  // `last` is the GTID of the transaction before `cursor`, if that is known.
  explicit Boundary(Cursor cursor, Gtid last = {});

  // Advances over one transaction with `gtid` (null for none) to `after`, which must be in the same
  // file and schema version. Returns false if the caller has to make a new Boundary instead.
  bool TryAdvance(const Position& after, const Gtid* gtid);

  Cursor ToCursor() const;
  // The time of the last transaction, even while an open XA transaction holds the cursor back.
  uint32_t time() const {
    const std::optional<Position>& acknowledged = base().cursor.acknowledged;
    return acknowledged ? acknowledged->timestamp : timestamp_;
  }
  // The bytes of this boundary's GTID sets; 0 if it shares them with `other`, or they are short.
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
    uint64_t previous_end = 0;  // The last GTID number of `previous`.
    size_t depth = 0;           // How many runs lie before it.
  };

  const Base& base() const { return *run_->base; }

  std::shared_ptr<const Run> run_;
  uint64_t gtid_number_;  // The last GTID number of `run_`.
  uint64_t offset_;
  uint32_t timestamp_;
  uint32_t server_id_;
};

}  // namespace millrace::binlog
