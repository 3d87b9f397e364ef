#include "server/mysql/packet_channel.h"

#include <algorithm>
#include <utility>

#include "base/byte_reader.h"
#include "server/binlog/event.h"
#include "server/mysql/server_error.h"

namespace millrace::mysql {
namespace {

constexpr size_t kFirstBufferSize = 8 * 1024;  // An idle link needs no more.
constexpr size_t kBufferSize = 256 * 1024;
constexpr size_t kHeaderSize = 4;
constexpr size_t kFullPacket = 0xffffff;

[[noreturn]] void ThrowErrorPacket(std::string_view packet) {
  constexpr size_t kStateSize = 6;
  ByteReader in(packet.substr(1));
  const uint16_t code = in.U16();
  if (in.rest().starts_with('#')) in.Skip(kStateSize);
  throw ServerError(code, in.rest());
}

}  // namespace

PacketChannel::PacketChannel(const std::string& host, uint16_t port, std::stop_token stop)
    : socket_(host, port, std::move(stop)),
      capacity_(kFirstBufferSize),
      buffer_(std::make_unique_for_overwrite<char[]>(capacity_)) {}

std::string_view PacketChannel::Read() {
  if (!large_.empty()) std::string().swap(large_);
  const size_t size = ReadHeader();
  std::string_view packet;
  if (size > kBufferSize) {
    packet = ReadLarge(size);
  } else {
    Fill(size);
    packet = {&buffer_[begin_], size};
    begin_ += size;
  }
  if (packet.empty()) Fail(ErrorKind::kUnavailable, "the source sent an empty packet");
  if (packet[0] == '\xff') ThrowErrorPacket(packet);
  return packet;
}

bool PacketChannel::HasBufferedPacket() const {
  ByteReader in({buffer_.get() + begin_, end_ - begin_});
  return in.remaining() >= kHeaderSize && (in.U32() & kFullPacket) <= in.remaining();
}

bool PacketChannel::WaitForBytes(std::chrono::milliseconds wait, const std::stop_token& nudge) {
  if (HasBufferedBytes()) return true;
  if (!silent_since_) silent_since_ = std::chrono::steady_clock::now();
  const auto left = [this] {
    return std::chrono::ceil<std::chrono::milliseconds>(*silent_since_ + timeout_ -
                                                        std::chrono::steady_clock::now());
  };
  begin_ = end_ = 0;
  end_ = socket_.TryReadSome(buffer_.get(), capacity_, std::min(wait, left()), nudge);
  if (end_ > 0) {
    silent_since_.reset();
  } else if (left().count() <= 0) {
    Fail({ErrorKind::kUnavailable, Cause::kSourceUnreachable}, "the server was silent for {} ms",
         timeout_.count());
  }
  return end_ > 0;
}

size_t PacketChannel::ReadHeader() {
  Fill(kHeaderSize);
  const uint32_t header = ByteReader({&buffer_[begin_], kHeaderSize}).U32();
  begin_ += kHeaderSize;
  if (header >> 24 != sequence_++) {
    Fail(ErrorKind::kUnavailable, "the source sent a packet out of order; is it a MySQL server?");
  }
  return header & kFullPacket;
}

std::string_view PacketChannel::ReadLarge(size_t size) {
  for (;; size = ReadHeader()) {
    if (large_.size() + size > binlog::kMaxEventSize + 1) {
      Fail(ErrorKind::kCorrupt, "the source sent an event of over {} bytes", binlog::kMaxEventSize);
    }
    large_.reserve(large_.size() + size);
    for (size_t left = size; left > 0;) {
      Fill(1);
      const size_t count = std::min(left, end_ - begin_);
      large_.append(&buffer_[begin_], count);
      begin_ += count;
      left -= count;
    }
    if (size < kFullPacket) return large_;
  }
}

void PacketChannel::Fill(size_t size) {
  if (end_ - begin_ >= size) return;
  std::unique_ptr<char[]> old;
  const char* rest = buffer_.get() + begin_;
  if (capacity_ < kBufferSize && std::max(size, end_) >= capacity_) {
    capacity_ = kBufferSize;
    old = std::exchange(buffer_, std::make_unique_for_overwrite<char[]>(capacity_));
  }
  std::memmove(buffer_.get(), rest, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  while (end_ < size) end_ += socket_.ReadSome(&buffer_[end_], capacity_ - end_, timeout_);
}

void PacketChannel::SendCommand(std::string_view payload) {
  sequence_ = 0;
  Reply(payload);
}

void PacketChannel::Reply(std::string_view payload) {
  for (size_t size = kFullPacket; size == kFullPacket; payload.remove_prefix(size)) {
    size = std::min(payload.size(), kFullPacket);
    std::string packet;
    AppendLittleEndian(packet, size | uint32_t{sequence_++} << 24, kHeaderSize);
    socket_.Write(packet.append(payload, 0, size));
  }
}

}  // namespace millrace::mysql
