#include "server/binlog/boundary.h"

namespace millrace::binlog {
namespace {

// Bounds the work of ToCursor, and the runs that one boundary keeps alive.
constexpr size_t kMostRuns = 256;
// Sets up to this size are not counted. They take no more memory than the rest of a cursor, which a
// buffer's limit on the number of entries already bounds.
constexpr size_t kMostBytesOfShortSets = 512;

size_t GtidMemoryOf(const Cursor& cursor) {
  const auto of = [](const std::optional<GtidSet>& set) { return set ? set->memory() : 0; };
  const size_t bytes = of(cursor.position.gtids) + of(cursor.delivered) +
                       (cursor.acknowledged ? of(cursor.acknowledged->gtids) : 0);
  return bytes > kMostBytesOfShortSets ? bytes : 0;
}

}  // namespace

Boundary::Boundary(Cursor cursor, Gtid last)
    : gtid_number_(last.number),
      offset_(cursor.position.offset),
      timestamp_(cursor.position.timestamp),
      server_id_(cursor.position.server_id) {
  const size_t memory = GtidMemoryOf(cursor);
  run_ = std::make_shared<const Run>(
      Run{std::make_shared<const Base>(Base{std::move(cursor), memory}), std::move(last)});
}

bool Boundary::TryAdvance(const Position& after, const Gtid* gtid) {
  const Cursor& cursor = base().cursor;
  if (cursor.acknowledged || after.gtids.has_value() != cursor.position.gtids.has_value()) {
    return false;
  }
  if (after.gtids) {
    const Gtid& first = run_->first;
    if (gtid->number != gtid_number_ + 1 || gtid->source != first.source ||
        gtid->mariadb != first.mariadb) {
      if (run_->depth == kMostRuns) return false;
      run_ =
          std::make_shared<const Run>(Run{run_->base, *gtid, run_, gtid_number_, run_->depth + 1});
    }
    gtid_number_ = gtid->number;
  }
  offset_ = after.offset;
  timestamp_ = after.timestamp;
  server_id_ = after.server_id;
  return true;
}

Cursor Boundary::ToCursor() const {
  Cursor cursor = base().cursor;
  Position& position = cursor.position;
  uint64_t end = gtid_number_;
  for (const Run* run = run_.get(); run != nullptr; run = run->previous.get()) {
    const Gtid& first = run->first;
    if (run->previous || end != first.number) {
      if (first.mariadb) {
        position.gtids->Add({.number = end, .mariadb = first.mariadb});
      } else {
        position.gtids->Add(first.source, first.number, end);
      }
    }
    end = run->previous_end;
  }
  position.offset = offset_;
  position.timestamp = timestamp_;
  position.server_id = server_id_;
  return cursor;
}

}  // namespace millrace::binlog
