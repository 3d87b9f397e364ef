#include "server/binlog/event.h"

#include "base/byte_reader.h"

namespace millrace::binlog {

EventHeader ParseHeader(std::string_view bytes) {
  if (bytes.size() < kHeaderSize) {
    Fail(ErrorKind::kCorrupt, "an event is cut off after {} bytes", bytes.size());
  }
  ByteReader in(bytes);
  const EventHeader header{.timestamp = in.U32(),
                           .type = EventType{in.U8()},
                           .server_id = in.U32(),
                           .size = in.U32(),
                           .end_offset = in.U32(),
                           .flags = in.U16()};
  if (header.size < kHeaderSize || header.size > kMaxEventSize) {
    Fail(ErrorKind::kCorrupt, "an event declares a size of {} bytes", header.size);
  }
  return header;
}

}  // namespace millrace::binlog
