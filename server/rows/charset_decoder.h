#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "server/rows/text_arena.h"

namespace millrace::rows {

// ToUtf8 converts text from one of MySQL's character sets as MySQL does, with '?' for what has no
// Unicode form. The result is always valid UTF-8. "binary" gives one code point per byte. It throws
// kRefused for an unknown character set.
std::string ToUtf8(std::string_view bytes, std::string_view charset);

inline bool IsAscii(std::string_view bytes) {
  uint64_t seen = 0;
  const auto add = [&](size_t at, size_t width) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, width);
    seen |= word;
  };
  // The last word may overlap the one before it.
  if (bytes.size() >= 8) {
    for (size_t at = 0; at + 8 < bytes.size(); at += 8) add(at, 8);
    add(bytes.size() - 8, 8);
  } else if (bytes.size() >= 4) {
    add(0, 4);
    add(bytes.size() - 4, 4);
  } else {
    for (const char byte : bytes) seen |= static_cast<uint8_t>(byte);
  }
  return (seen & 0x8080808080808080) == 0;
}

// The length of the well-formed UTF-8 character that starts `bytes`, which is not empty; or 0.
size_t Utf8CharacterLength(std::string_view bytes);
bool IsUtf8(std::string_view bytes);
// Writes up to four bytes and returns their end; '?' for what is not a Unicode scalar value.
char* WriteUtf8(char* out, uint32_t code_point);

// CharsetDecoder converts from one character set, as ToUtf8 does. Each is static and immutable, so
// any thread may use it. Decoding never fails.
class CharsetDecoder {
 public:
  // Throws kRefused for a character set that is not known.
  static const CharsetDecoder& Named(std::string_view charset);

  // A decoder that leaves stored UTF-8 as it is, even the lone surrogates that MySQL 5.7 and
  // MariaDB accept. For any other character set, it returns this decoder.
  const CharsetDecoder& WithoutRepair() const;

  // Returns `bytes` itself if it needs no conversion, or else a finished text of `arena`.
  std::string_view Decode(std::string_view bytes, TextArena& arena) const {
    if (keeps_ascii_ && IsAscii(bytes)) return bytes;
    return Convert(bytes, arena);
  }
  // Returns the bytes that Decode has made `text` of, if no others can give that text. It is slow,
  // and knows only UTF-8 and the character sets of one byte.
  std::optional<std::string> Restore(std::string_view text) const;

  std::string_view name() const { return name_; }

 private:
  enum class Method : uint8_t {
    kUtf8,
    kAsStored,
    kBinary,
    kUcs2,
    kUtf16,
    kUtf16Le,
    kUtf32,
    kTable,
    kGb18030
  };

  CharsetDecoder(std::string_view name, Method method, bool keeps_ascii, uint16_t root = 0)
      : name_(name), method_(method), keeps_ascii_(keeps_ascii), root_(root) {}

  std::string_view Convert(std::string_view bytes, TextArena& arena) const;

  std::string_view name_;
  Method method_;
  bool keeps_ascii_;
  uint16_t root_;  // Its first node in the generated tables.
};

}  // namespace millrace::rows
