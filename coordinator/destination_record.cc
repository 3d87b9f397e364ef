#include "coordinator/destination_record.h"

#include "proto/error.h"

namespace millrace::coordinator {

void DestinationRecord::RequireIntact() const {
  for (const auto& [id, consumer] : consumers) {
    if (consumer.damage.empty()) continue;
    Fail(ErrorKind::kCorrupt,
         "the cursor of client {} is damaged: {}. Restore it, or choose a position that the "
         "consumer has surely reached with `millrace cursor set`",
         id, consumer.damage);
  }
}

std::vector<Cursor> DestinationRecord::LiveCursors() const {
  std::vector<Cursor> cursors;
  if (start && !consumers.contains(kCanalClientId)) cursors.push_back(*start);
  for (const auto& [id, consumer] : consumers) {
    if (consumer.cursor) cursors.push_back(*consumer.cursor);
  }
  return cursors;
}

std::optional<Cursor> DestinationRecord::NewestCursor() const {
  std::optional<Cursor> newest;
  for (Cursor& cursor : LiveCursors()) {
    if (!cursor.foreign() && (!newest || !newest->position.ProvablyCovers(cursor.position))) {
      newest = std::move(cursor);
    }
  }
  return newest;
}

}  // namespace millrace::coordinator
