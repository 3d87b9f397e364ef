#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

namespace millrace::format {

// These functions write protobuf's wire format into room that the caller has reserved. They check
// no bounds, and return the end of what they wrote.
inline constexpr size_t kMaxVarintSize = 10;
inline constexpr size_t kMaxFieldOverhead = 1 + kMaxVarintSize;

// Encoding can make rows a thousand times larger, since each repeats its columns' names and types.
// To bound the memory, an event's rows are passed on in parts of about this size.
inline constexpr size_t kMostBytesOfRows = size_t{4} << 20;

constexpr size_t VarintSize(uint64_t value) {
  return value < 0x80 ? 1 : (std::bit_width(value) + 6) / 7;
}
// The encoded size of a string or message field whose number is below 16.
constexpr size_t FieldSize(size_t content) { return 1 + VarintSize(content) + content; }

inline char* PutVarint(char* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

// Most pieces are short, and two moves that may overlap cost less than a call.
[[gnu::always_inline]] inline char* PutBytes(char* out, std::string_view bytes) {
  const size_t size = bytes.size();
  const char* from = bytes.data();
  if (size > 32) {
    std::memcpy(out, from, size);
  } else if (size >= 16) {
    std::memcpy(out, from, 16);
    std::memcpy(out + size - 16, from + size - 16, 16);
  } else if (size >= 8) {
    std::memcpy(out, from, 8);
    std::memcpy(out + size - 8, from + size - 8, 8);
  } else if (size >= 4) {
    std::memcpy(out, from, 4);
    std::memcpy(out + size - 4, from + size - 4, 4);
  } else if (size > 0) {
    out[0] = from[0];
    out[size / 2] = from[size / 2];
    out[size - 1] = from[size - 1];
  }
  return out + size;
}

inline char* PutNumberField(char* out, int field, uint64_t value) {
  *out++ = static_cast<char>(field << 3);
  return PutVarint(out, value);
}

// The tag and length of a string or message field.
inline char* PutFieldHead(char* out, int field, size_t size) {
  *out++ = static_cast<char>(field << 3 | 2);
  return PutVarint(out, size);
}

// WireBuffer builds a message field by field, in memory that it reuses. It is for one thread.
class WireBuffer {
 public:
  std::string_view view() const { return {data_.get(), size_}; }
  size_t size() const { return size_; }

  // Also gives back the memory of an unusually large message.
  void Clear() {
    size_ = 0;
    if (capacity_ > kKeptCapacity) *this = WireBuffer();
  }

  // Room for `size` more bytes; Commit says where they ended.
  char* Reserve(size_t size) {
    if (size_ + size > capacity_) [[unlikely]] {
      Grow(size_ + size);
    }
    return data_.get() + size_;
  }
  void Commit(const char* end) { size_ = end - data_.get(); }

  void Raw(std::string_view bytes) { Commit(PutBytes(Reserve(bytes.size()), bytes)); }
  void Number(int field, uint64_t value) {
    Commit(PutNumberField(Reserve(kMaxFieldOverhead), field, value));
  }
  void Text(int field, std::string_view text) {
    char* out = Reserve(kMaxFieldOverhead + text.size());
    Commit(PutBytes(PutFieldHead(out, field, text.size()), text));
  }
  // Canal's Pair message.
  void Pair(int field, std::string_view key, std::string_view value) {
    const size_t size = FieldSize(key.size()) + FieldSize(value.size());
    char* out = PutFieldHead(Reserve(kMaxFieldOverhead + size), field, size);
    out = PutBytes(PutFieldHead(out, 1, key.size()), key);
    Commit(PutBytes(PutFieldHead(out, 2, value.size()), value));
  }

 private:
  static constexpr size_t kKeptCapacity = size_t{1} << 20;

  [[gnu::noinline]] void Grow(size_t needed) {
    capacity_ = std::max(needed, 2 * capacity_);
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
    PutBytes(larger.get(), view());
    data_ = std::move(larger);
  }

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace millrace::format
