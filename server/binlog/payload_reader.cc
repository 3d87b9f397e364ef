#include "server/binlog/payload_reader.h"

#include <zstd.h>

#include <algorithm>
#include <utility>

#include "base/byte_reader.h"

namespace millrace::binlog {
namespace {

constexpr size_t kBufferSize = 64 * 1024;
constexpr uint64_t kEndOfFields = 0;
constexpr uint64_t kCompressionField = 2;
constexpr uint64_t kZstd = 0;
constexpr uint64_t kUncompressed = 255;

}  // namespace

void PayloadReader::FreeContext::operator()(ZSTD_DCtx_s* context) const { ZSTD_freeDCtx(context); }

void PayloadReader::Start(const Event& payload) {
  ByteReader in(payload.body);
  uint64_t compression = kUncompressed;
  for (uint64_t field = in.Packed(); field != kEndOfFields; field = in.Packed()) {
    ByteReader value(in.PackedBytes());
    if (field == kCompressionField) compression = value.Packed();
  }
  if (compression != kZstd && compression != kUncompressed) {
    Fail(ErrorKind::kRefused, "a transaction has the unknown compression {}", compression);
  }
  if (!context_) context_.reset(ZSTD_createDCtx());
  if (!context_) throw std::bad_alloc();
  ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
  place_ = payload.place;
  compressed_ = compression == kZstd;
  frame_open_ = false;
  input_ = in.rest();
  begin_ = end_ = 0;
}

std::optional<Event> PayloadReader::Next() {
  if (!Fill(1)) {
    if (buffer_.size() > kBufferSize) std::string().swap(buffer_);
    return std::nullopt;
  }
  Fill(kHeaderSize);
  const EventHeader header = ParseHeader({&buffer_[begin_], end_ - begin_});
  if (!Fill(header.size)) Fail(ErrorKind::kCorrupt, "a compressed event is cut off");
  const std::string_view bytes(&buffer_[begin_], header.size);
  begin_ += header.size;
  return Event{.type = header.type,
               .flags = header.flags,
               .in_file = true,
               .place = {place_.offset, place_.length, header.timestamp, header.server_id},
               .body = bytes.substr(kHeaderSize)};
}

bool PayloadReader::Fill(size_t size) {
  if (end_ - begin_ >= size) return true;
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  while (end_ < size) {
    // The buffer grows with what comes out, not with what a header claims.
    if (end_ == buffer_.size()) buffer_.resize(std::max(kBufferSize, std::min(size, 2 * end_)));
    const size_t count = Unpack(&buffer_[end_], buffer_.size() - end_);
    if (count == 0) return false;
    end_ += count;
  }
  return true;
}

size_t PayloadReader::Unpack(char* out, size_t room) {
  if (!compressed_) {
    const size_t count = input_.copy(out, room);
    input_.remove_prefix(count);
    return count;
  }
  ZSTD_outBuffer output{out, room, 0};
  while (output.pos == 0 && (frame_open_ || !input_.empty())) {
    ZSTD_inBuffer input{input_.data(), input_.size(), 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &output, &input);
    if (ZSTD_isError(result) != 0) {
      Fail(ErrorKind::kCorrupt, "cannot unpack a transaction: {}", ZSTD_getErrorName(result));
    }
    input_.remove_prefix(input.pos);
    // A truncated frame is reported later, as a truncated event or a transaction without an end.
    frame_open_ = result != 0 && (input.pos > 0 || output.pos > 0);
  }
  return output.pos;
}

}  // namespace millrace::binlog
