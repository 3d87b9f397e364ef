#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace millrace {

static_assert(std::endian::native == std::endian::little);

// ByteReader reads MySQL's integers and strings from borrowed bytes, for one thread. A read past
// the end throws kCorrupt, in every build. Returned views live as long as the bytes.
class ByteReader {
 public:
  static constexpr char kNull = '\xfb';

  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  size_t remaining() const { return rest_.size(); }
  std::string_view rest() const { return rest_; }

  [[gnu::always_inline]] std::string_view Bytes(uint64_t count) {
    if (count > rest_.size()) [[unlikely]] {
      FailShort(count, rest_.size());
    }
    const std::string_view bytes(rest_.data(), count);
    rest_.remove_prefix(count);
    return bytes;
  }
  [[gnu::always_inline]] void Skip(uint64_t count) { Bytes(count); }

  // `width` is at most 8.
  [[gnu::always_inline]] uint64_t LittleEndian(size_t width) {
    uint64_t value = 0;
    std::memcpy(&value, Bytes(width).data(), width);
    return value;
  }
  uint64_t BigEndian(size_t width) {
    uint64_t value = 0;
    for (const char byte : Bytes(width)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }
  [[gnu::always_inline]] uint8_t U8() { return static_cast<uint8_t>(LittleEndian(1)); }
  [[gnu::always_inline]] uint16_t U16() { return static_cast<uint16_t>(LittleEndian(2)); }
  [[gnu::always_inline]] uint32_t U32() { return static_cast<uint32_t>(LittleEndian(4)); }
  [[gnu::always_inline]] uint64_t U64() { return LittleEndian(8); }

  // MySQL's length-encoded integer.
  uint64_t Packed() {
    const uint8_t first = U8();
    if (first < 251) return first;
    if (first == 252) return LittleEndian(2);
    if (first == 253) return LittleEndian(3);
    if (first == 254) return LittleEndian(8);
    Fail(ErrorKind::kCorrupt, "byte {} cannot start a length", first);
  }
  std::string_view PackedBytes() { return Bytes(Packed()); }
  // A value in a row of the text protocol.
  std::optional<std::string_view> NullableBytes() {
    if (!rest_.starts_with(kNull)) return PackedBytes();
    rest_.remove_prefix(1);
    return std::nullopt;
  }

  // The bytes before the next NUL, which is consumed too.
  std::string_view UntilNul() {
    const size_t end = rest_.find('\0');
    if (end == std::string_view::npos) Fail(ErrorKind::kCorrupt, "a string has no terminator");
    return Bytes(end + 1).substr(0, end);
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void FailShort(uint64_t wanted, size_t left) {
    Fail(ErrorKind::kCorrupt, "expected {} more bytes, found {}", wanted, left);
  }

  std::string_view rest_;
};

inline void AppendLittleEndian(std::string& out, uint64_t value, size_t width) {
  out.append(reinterpret_cast<const char*>(&value), width);
}

inline std::string BigEndian(uint64_t value, size_t width) {
  std::string bytes(width, '\0');
  for (; width > 0; value >>= 8) bytes[--width] = static_cast<char>(value);
  return bytes;
}

// What ByteReader::NullableBytes reads.
inline void AppendNullable(std::string& out, std::optional<std::string_view> value) {
  if (!value) return out.push_back(ByteReader::kNull);
  if (value->size() > 250) out += '\xfe';
  AppendLittleEndian(out, value->size(), value->size() > 250 ? 8 : 1);
  out += *value;
}

}  // namespace millrace
