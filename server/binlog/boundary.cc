#include "server/binlog/boundary.h"

namespace millrace::binlog {

Boundary::Boundary(Cursor cursor, Gtid last)
    : gtid_number_(last.number),
      offset_(cursor.position.offset),
      timestamp_(cursor.position.timestamp),
      server_id_(cursor.position.server_id) {
  base_ = std::make_shared<const Base>(Base{std::move(cursor), std::move(last)});
}

bool Boundary::TryAdvance(const Position& after, const Gtid* gtid) {
  const Cursor& cursor = base_->cursor;
  if (cursor.acknowledged || after.gtids.has_value() != cursor.position.gtids.has_value()) {
    return false;
  }
  if (after.gtids) {
    const Gtid& last = base_->last;
    if (gtid->number != gtid_number_ + 1 || gtid->source != last.source ||
        gtid->mariadb != last.mariadb) {
      return false;
    }
    gtid_number_ = gtid->number;
  }
  offset_ = after.offset;
  timestamp_ = after.timestamp;
  server_id_ = after.server_id;
  return true;
}

Cursor Boundary::ToCursor() const {
  Cursor cursor = base_->cursor;
  Position& position = cursor.position;
  if (const Gtid& last = base_->last; gtid_number_ != last.number) {
    if (last.mariadb) {
      position.gtids->Add({.number = gtid_number_, .mariadb = last.mariadb});
    } else {
      position.gtids->Add(last.source, last.number + 1, gtid_number_);
    }
  }
  position.offset = offset_;
  position.timestamp = timestamp_;
  position.server_id = server_id_;
  return cursor;
}

}  // namespace millrace::binlog
