#pragma once

#include <cstdint>
#include <string_view>

#include "base/byte_reader.h"

namespace millrace {

// Fields iterates over the fields of one protobuf message. It copies nothing, so the message must
// outlive it. It is for one thread, and throws kCorrupt for malformed bytes.
class Fields {
 public:
  explicit Fields(std::string_view message) : in_(message) {}

  bool Next() {
    if (in_.empty()) return false;
    const uint64_t tag = Varint();
    field_ = tag >> 3;
    number_ = 0;
    bytes_ = {};
    switch (tag & 7) {
      case 0:
        number_ = Varint();
        return true;
      case 2:
        bytes_ = in_.Bytes(Varint());
        return true;
      case 1:
      case 5:
        in_.Skip((tag & 7) == 1 ? 8 : 4);
        return true;
      default:
        Fail(ErrorKind::kCorrupt, "a message has a field of wire type {}", tag & 7);
    }
  }

  uint64_t field() const { return field_; }
  uint64_t number() const { return number_; }
  std::string_view bytes() const { return bytes_; }

 private:
  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = in_.U8();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    Fail(ErrorKind::kCorrupt, "a number in a message has over ten bytes");
  }

  ByteReader in_;
  uint64_t field_ = 0;
  uint64_t number_ = 0;
  std::string_view bytes_;
};

// Appends a number in protobuf's encoding.
inline void AppendVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

}  // namespace millrace
