#include "server/binlog/compressed_event.h"

#include "base/byte_reader.h"
#include "server/binlog/query_event.h"
#include "server/rows/compressed.h"

namespace millrace::binlog {
namespace {

EventType PlainType(EventType type) {
  if (type == EventType::kCompressedQuery) return EventType::kQuery;
  if (type == EventType::kCompressedWriteRowsV1) return EventType::kWriteRowsV1;
  return type == EventType::kCompressedUpdateRowsV1 ? EventType::kUpdateRowsV1
                                                    : EventType::kDeleteRowsV1;
}

// Only the statement or the row images are compressed, and they end the body.
std::string_view PackedPart(const Event& event) {
  if (event.type == EventType::kQuery) return ParseQuery(event).sql;
  ByteReader in(event.body);
  in.Skip(8);  // Table id and flags.
  const uint64_t bitmap_size = (in.Packed() + 7) / 8;
  in.Skip(event.type == EventType::kUpdateRowsV1 ? 2 * bitmap_size : bitmap_size);
  return in.rest();
}

}  // namespace

Event Unpacked(const Event& compressed, rows::TextArena& arena) {
  Event event = compressed;
  event.type = PlainType(compressed.type);
  const std::string_view packed = PackedPart(event);
  arena.Append(event.body.substr(0, event.body.size() - packed.size()));
  rows::AppendUnpacked(packed, arena);
  event.body = arena.Finish();
  return event;
}

}  // namespace millrace::binlog
