#include "server/rows/charset_decoder.h"

#include <simdjson.h>

#include <map>
#include <vector>

#include "base/error.h"
#include "server/rows/charset_tables.h"
#include "tsdb/charset.h"

namespace millrace::rows {
namespace {

using Character = CharsetTables::Character;

const CharsetTables& Tables() {
  static const CharsetTables tables;
  return tables;
}

uint32_t ByteAt(std::string_view bytes, size_t at) { return static_cast<uint8_t>(bytes[at]); }

// Reads one big-endian unit of UCS-2 or UTF-32.
template <uint32_t kWidth>
Character ReadUnit(std::string_view bytes) {
  if (bytes.size() < kWidth) return {'?', static_cast<uint32_t>(bytes.size())};
  uint32_t unit = 0;
  for (size_t at = 0; at < kWidth; ++at) unit = unit << 8 | ByteAt(bytes, at);
  return {unit, kWidth};
}

template <bool kBigEndian>
Character ReadUtf16(std::string_view bytes) {
  if (bytes.size() < 2) return CharsetTables::kIllFormed;
  const auto unit = [&](size_t at) {
    return ByteAt(bytes, at + !kBigEndian) << 8 | ByteAt(bytes, at + kBigEndian);
  };
  if (unit(0) >> 10 == 0xD800 >> 10 && bytes.size() >= 4 && unit(2) >> 10 == 0xDC00 >> 10) {
    return {0x10000 + ((unit(0) & 0x3FF) << 10 | (unit(2) & 0x3FF)), 4};
  }
  return {unit(0), 2};
}

template <typename ReadCharacter>
std::string_view Transcode(std::string_view bytes, TextArena& arena, ReadCharacter read) {
  // No byte of any character set becomes more than three.
  char* out = arena.Reserve(3 * bytes.size());
  while (!bytes.empty()) {
    const Character character = read(bytes);
    out = WriteUtf8(out, character.code_point);
    bytes.remove_prefix(character.length);
  }
  arena.Commit(out);
  return arena.Finish();
}

std::string_view WidenBytes(std::string_view bytes, TextArena& arena) {
  char* out = arena.Reserve(2 * bytes.size());
  // No branch: binary data is as often above 0x7F as below.
  for (const char each : bytes) {
    const auto byte = static_cast<uint8_t>(each);
    const uint32_t high = byte >> 7;
    const uint32_t wide = (0xC0 | byte >> 6) | (byte & 0xBF) << 8;
    const auto pair = static_cast<uint16_t>((wide & -high) | (byte & (high - 1)));
    std::memcpy(out, &pair, 2);
    out += 1 + high;
  }
  arena.Commit(out);
  return arena.Finish();
}

std::string_view RepairUtf8(std::string_view bytes, TextArena& arena) {
  while (!bytes.empty()) {
    const size_t length = Utf8CharacterLength(bytes);
    arena.Append(length == 0 ? "?" : bytes.substr(0, length));
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return arena.Finish();
}

}  // namespace

size_t Utf8CharacterLength(std::string_view bytes) {
  const uint32_t lead = ByteAt(bytes, 0);
  if (lead < 0x80) return 1;
  const auto within = [&](size_t at, uint32_t low, uint32_t high) {
    return at < bytes.size() && ByteAt(bytes, at) >= low && ByteAt(bytes, at) <= high;
  };
  const auto continues = [&](size_t at) { return within(at, 0x80, 0xBF); };
  if (lead < 0xE0) return lead >= 0xC2 && continues(1) ? 2 : 0;
  // The range of the second byte rules out overlong forms, surrogates and more than U+10FFFF.
  if (lead < 0xF0) {
    return within(1, lead == 0xE0 ? 0xA0 : 0x80, lead == 0xED ? 0x9F : 0xBF) && continues(2) ? 3
                                                                                             : 0;
  }
  const bool starts_well =
      lead <= 0xF4 && within(1, lead == 0xF0 ? 0x90 : 0x80, lead == 0xF4 ? 0x8F : 0xBF);
  return starts_well && continues(2) && continues(3) ? 4 : 0;
}

[[gnu::flatten]] bool IsUtf8(std::string_view bytes) {
  constexpr size_t kVectorSize = 64;  // A shorter text costs more to pad than to walk.
  if (bytes.size() >= kVectorSize) return simdjson::validate_utf8(bytes);
  while (!bytes.empty()) {
    const bool is_ascii_word = bytes.size() >= 8 && IsAscii({bytes.data(), 8});
    const size_t length = is_ascii_word ? 8 : Utf8CharacterLength(bytes);
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

char* WriteUtf8(char* out, uint32_t code_point) {
  const auto put = [&](uint32_t byte) { *out++ = static_cast<char>(byte); };
  const auto put_six_bits = [&](int shift) { put(0x80 | (code_point >> shift & 0x3F)); };
  if (code_point < 0x80) {
    put(code_point);
  } else if (code_point < 0x800) {
    put(0xC0 | code_point >> 6);
    put_six_bits(0);
  } else if ((code_point >= 0xD800 && code_point <= 0xDFFF) || code_point > 0x10FFFF) {
    put('?');
  } else if (code_point < 0x10000) {
    put(0xE0 | code_point >> 12);
    put_six_bits(6);
    put_six_bits(0);
  } else {
    put(0xF0 | code_point >> 18);
    put_six_bits(12);
    put_six_bits(6);
    put_six_bits(0);
  }
  return out;
}

const CharsetDecoder& CharsetDecoder::Named(std::string_view charset) {
  static const std::vector<CharsetDecoder> decoders = [] {
    std::vector<CharsetDecoder> all = {
        {"utf8mb4", Method::kUtf8, true},  {"utf8mb3", Method::kUtf8, true},
        {"binary", Method::kBinary, true}, {"ucs2", Method::kUcs2, false},
        {"utf16", Method::kUtf16, false},  {"utf16le", Method::kUtf16Le, false},
        {"utf32", Method::kUtf32, false},
    };
    for (const CharsetTables::Root& root : Tables().roots()) {
      const std::string_view name = root.name;
      bool keeps_ascii = true;
      for (uint32_t code_point = 0; code_point < 0x80; ++code_point) {
        const auto byte = static_cast<char>(code_point);
        keeps_ascii &= Tables().Read(root.node, {&byte, 1}).code_point == code_point;
      }
      const Method method = name == "gb18030" ? Method::kGb18030 : Method::kTable;
      all.push_back({name, method, keeps_ascii, root.node});
    }
    return all;
  }();

  if (const tsdb::Charset* known = tsdb::FindCharset(charset)) {
    const auto found = std::ranges::find(decoders, known->name, &CharsetDecoder::name_);
    if (found != decoders.end()) return *found;
  }
  Fail(ErrorKind::kRefused, "the character set '{}' is not known; use one of MySQL's", charset);
}

const CharsetDecoder& CharsetDecoder::WithoutRepair() const {
  static const CharsetDecoder kAsStored("utf8mb4", Method::kAsStored, true);
  return method_ == Method::kUtf8 ? kAsStored : *this;
}

[[gnu::flatten]] std::string_view CharsetDecoder::Convert(std::string_view bytes,
                                                          TextArena& arena) const {
  const auto transcode = [&](auto read) { return Transcode(bytes, arena, read); };
  switch (method_) {
    case Method::kUtf8:
      return IsUtf8(bytes) ? bytes : RepairUtf8(bytes, arena);
    case Method::kAsStored:
      return bytes;
    case Method::kBinary:
      return WidenBytes(bytes, arena);
    case Method::kUcs2:
      return transcode([](std::string_view rest) { return ReadUnit<2>(rest); });
    case Method::kUtf16:
      return transcode([](std::string_view rest) { return ReadUtf16<true>(rest); });
    case Method::kUtf16Le:
      return transcode([](std::string_view rest) { return ReadUtf16<false>(rest); });
    case Method::kUtf32:
      return transcode([](std::string_view rest) { return ReadUnit<4>(rest); });
    case Method::kGb18030:
      return transcode([tables = Tables(), root = root_](std::string_view rest) {
        return tables.ReadGb18030(root, rest);
      });
    case Method::kTable:
      break;
  }
  return transcode(
      [tables = Tables(), root = root_](std::string_view rest) { return tables.Read(root, rest); });
}

std::optional<std::string> CharsetDecoder::Restore(std::string_view text) const {
  const bool may_be_repaired = text.find('?') != std::string_view::npos;
  if (method_ == Method::kAsStored || (method_ == Method::kUtf8 && !may_be_repaired))
    return std::string(text);
  if (tsdb::FindCharset(name_)->max_bytes > 1) return std::nullopt;
  std::map<std::string, std::string, std::less<>> origins;  // The bytes that give each character.
  TextArena arena;
  for (int code = 0; code <= UINT8_MAX; ++code) {
    const auto byte = static_cast<char>(code);
    origins[std::string(Decode({&byte, 1}, arena))] += byte;
  }
  std::string bytes;
  while (!text.empty()) {
    const auto found = origins.find(text.substr(0, Utf8CharacterLength(text)));
    if (found == origins.end() || found->second.size() > 1) return std::nullopt;
    bytes += found->second;
    text.remove_prefix(found->first.size());
  }
  return bytes;
}

std::string ToUtf8(std::string_view bytes, std::string_view charset) {
  TextArena arena;
  return std::string(CharsetDecoder::Named(charset).Decode(bytes, arena));
}

}  // namespace millrace::rows
