#include "server/rows/compressed.h"

#include <libdeflate.h>

#include "base/byte_reader.h"
#include "base/owned.h"

namespace millrace::rows {
namespace {

constexpr uint8_t kZlib = 8;
constexpr uint8_t kWithoutWrapper = 0x08;
constexpr uint64_t kMaxSize = uint64_t{1} << 30;  // MariaDB's largest packet.
constexpr uint64_t kBestRatio = 1032;             // The most that deflate can compress by.

libdeflate_decompressor* Decompressor() {
  thread_local const auto decompressor =
      Own<libdeflate_free_decompressor>(libdeflate_alloc_decompressor());
  return decompressor.get();
}

}  // namespace

void AppendUnpacked(std::string_view packed, TextArena& arena) {
  ByteReader in(packed);
  const uint8_t head = in.U8();
  if (head >> 4 != kZlib) {
    Fail(ErrorKind::kCorrupt, "data is compressed by the unknown method {}", head >> 4);
  }
  const uint64_t size = in.BigEndian(head & 7);
  if (size == 0 || size > kMaxSize || size > in.remaining() * kBestRatio) {
    Fail(ErrorKind::kCorrupt, "{} compressed bytes claim to hold {}", in.remaining(), size);
  }
  const auto unpack =
      (head & kWithoutWrapper) != 0 ? libdeflate_deflate_decompress : libdeflate_zlib_decompress;
  char* out = arena.Reserve(size);
  if (unpack(Decompressor(), in.rest().data(), in.remaining(), out, size, nullptr) !=
      LIBDEFLATE_SUCCESS) {
    Fail({ErrorKind::kCorrupt, Cause::kDamaged},
         "compressed data is damaged, or does not hold {} bytes", size);
  }
  arena.Commit(out + size);
}

}  // namespace millrace::rows
