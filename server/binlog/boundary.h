#pragma once

#include <cstdint>
#include <memory>

#include "proto/cursor.h"

namespace millrace::binlog {

// A cursor that costs no allocation to copy or to advance by an ordinary transaction: a shared
// base, and what has changed since.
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
    return base_->cursor.acknowledged ? base_->cursor.acknowledged->timestamp : timestamp_;
  }

 private:
  struct Base {
    Cursor cursor;
    Gtid last;
  };

  std::shared_ptr<const Base> base_;
  uint64_t gtid_number_;  // Every GTID from the base's last up to this one is included.
  uint64_t offset_;
  uint32_t timestamp_;
  uint32_t server_id_;
};

}  // namespace millrace::binlog
