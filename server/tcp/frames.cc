#include "server/tcp/frames.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/byte_reader.h"
#include "base/error.h"
#include "proto/fields.h"
#include "proto/packet.pb.h"
#include "server/rows/charset_decoder.h"

namespace millrace::tcp {
namespace {

using wire::Packet;

constexpr size_t kLengthBytes = 4;
constexpr size_t kMaxMessageBytes = 4096;
constexpr char kBodyTag = Packet::kBodyFieldNumber << 3 | 2;

Reply Whole(Packet::Type type, const std::string& body) {
  Packet packet;
  packet.set_version(1);
  packet.set_type(type);
  if (!body.empty()) packet.set_body(body);
  const std::string bytes = packet.SerializeAsString();
  return {.head = BigEndian(bytes.size(), kLengthBytes) + bytes};
}

}  // namespace

void FrameReader::Append(std::string_view bytes) {
  bytes_.erase(0, std::exchange(taken_, 0));
  bytes_ += bytes;
}

std::optional<std::string_view> FrameReader::Next(size_t max_bytes) {
  const std::string_view rest = std::string_view(bytes_).substr(taken_);
  if (rest.size() < kLengthBytes) return std::nullopt;
  const size_t size = ByteReader(rest).BigEndian(kLengthBytes);
  if (size > max_bytes) {
    Fail(ErrorKind::kCorrupt,
         "a frame claims {} bytes, and the limit is {}; this port speaks only Canal's protocol",
         size, max_bytes);
  }
  if (rest.size() - kLengthBytes < size) return std::nullopt;
  taken_ += kLengthBytes + size;
  return rest.substr(kLengthBytes, size);
}

Reply HandshakeReply(std::string_view seed) {
  wire::Handshake handshake;
  handshake.set_seeds(std::string(seed));
  return Whole(Packet::HANDSHAKE, handshake.SerializeAsString());
}

Reply SuccessReply(bool extended) {
  wire::Ack ack;
  if (extended) ack.set_extended(true);
  return Whole(Packet::ACK, ack.SerializeAsString());
}

Reply CopyReply(const Subscribed& subscribed) {
  wire::Ack ack;
  ack.set_extended(true);
  for (const std::string& list : subscribed.filter) ack.add_filter(list);
  ack.set_receipt(subscribed.receipt);
  ack.set_lacks_cursor(!subscribed.has_cursor);
  return Whole(Packet::ACK, ack.SerializeAsString());
}

Reply ErrorReply(ErrorCode code, std::string_view message) {
  wire::Ack ack;
  ack.set_error_code(static_cast<int32_t>(code));
  ack.set_error_message(Printable(message));
  return Whole(Packet::ACK, ack.SerializeAsString());
}

Reply BatchReply(Batch batch) {
  wire::Messages messages;
  messages.set_batch_id(batch.id);
  const std::string id_field = messages.SerializeAsString();
  if (batch.id == Batch::kEmpty) return Whole(Packet::MESSAGES, id_field);

  size_t entry_bytes = 0;
  for (const std::string_view piece : batch.pieces) entry_bytes += piece.size();
  Packet packet;  // Canal writes no version here.
  packet.set_type(Packet::MESSAGES);
  std::string head = packet.SerializeAsString() + kBodyTag;
  AppendVarint(head, id_field.size() + entry_bytes);
  head += id_field;
  if (head.size() + entry_bytes > INT32_MAX) {
    Fail(ErrorKind::kRefused,
         "batch {} has {} bytes, and a frame holds 2 GiB; roll back and ask for a smaller one",
         batch.id, entry_bytes);
  }
  return {.head = BigEndian(head.size() + entry_bytes, kLengthBytes) + head,
          .batch = std::move(batch)};
}

std::string Printable(std::string_view text) {
  std::string line;
  while (!text.empty() && line.size() < kMaxMessageBytes) {
    const size_t length = rows::Utf8CharacterLength(text);
    line += length > 0 && static_cast<uint8_t>(text[0]) >= ' ' ? text.substr(0, length) : "?";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return line;
}

}  // namespace millrace::tcp
