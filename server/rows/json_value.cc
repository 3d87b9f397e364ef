#include "server/rows/json_value.h"

#include <openssl/evp.h>

#include <array>
#include <bit>

#include "base/byte_reader.h"
#include "proto/exact.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/field_type.h"
#include "server/rows/number_text.h"
#include "server/rows/temporal_text.h"

namespace millrace::rows {
namespace {

constexpr size_t kKeyLengthBytes = 2;

uint32_t ReadWord(ByteReader& in, size_t width) { return width == 2 ? in.U16() : in.U32(); }

// Printable ASCII that needs no escape.
constexpr auto kIsPlain = [] {
  std::array<bool, 256> plain{};
  for (size_t byte = ' '; byte < 0x7F; ++byte) plain[byte] = byte != '"' && byte != '\\';
  return plain;
}();

// Whether all eight bytes are plain. Only a byte that is not plain can start a carry or a borrow.
bool IsPlainWord(const char* bytes) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  const uint64_t flags = word | (word + kOnes) | (word - kOnes * ' ') |
                         ((word ^ kOnes * '"') - kOnes) | ((word ^ kOnes * '\\') - kOnes);
  return (flags & kOnes * 0x80) == 0;
}

// The length of the start of `text` that goes into a JSON string as it is.
size_t UnescapedPrefix(std::string_view text) {
  size_t at = 0;
  while (at + 8 <= text.size() && IsPlainWord(&text[at])) at += 8;
  while (at < text.size()) {
    if (kIsPlain[static_cast<uint8_t>(text[at])]) {
      ++at;
      continue;
    }
    const size_t length = Utf8CharacterLength(text.substr(at));
    if (length < 2 || (text[at] == '\xC2' && static_cast<uint8_t>(text[at + 1]) <= 0xA0)) break;
    at += length;
  }
  return at;
}

// Canal's JsonConversion escapes all control characters, and U+00A0 too.
void AppendEscape(uint8_t character, TextArena& out) {
  constexpr std::string_view kShortened = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
  constexpr std::string_view kHex = "0123456789abcdef";
  if (const size_t at = kShortened.find(static_cast<char>(character)); at != kShortened.npos) {
    const char escape[] = {'\\', kLetters[at]};
    out.Append({escape, sizeof escape});
  } else {
    const char escape[] = {'\\', 'u', '0', '0', kHex[character >> 4], kHex[character & 15]};
    out.Append({escape, sizeof escape});
  }
}

}  // namespace

JsonValue JsonValue::OfDocument(std::string_view document) {
  ByteReader in(document);
  const Type type{in.U8()};
  return {.type = type, .bytes = in.rest()};
}

JsonContainer::JsonContainer(JsonValue value)
    : width_(value.type == JsonValue::kLargeObject || value.type == JsonValue::kLargeArray ? 4
                                                                                           : 2) {
  ByteReader in(value.bytes);
  size_ = ReadWord(in, width_);
  bytes_ = ByteReader(value.bytes).Bytes(ReadWord(in, width_));
  value_entries_ = 2 * width_ + (value.is_object() ? size_ * (width_ + kKeyLengthBytes) : 0);
  header_bytes_ = value_entries_ + size_ * (1 + width_);
  if (header_bytes_ > bytes_.size()) {
    Fail(ErrorKind::kCorrupt, "a JSON container of {} bytes claims {} values", bytes(), size_);
  }
}

std::string_view JsonContainer::From(size_t offset) const {
  if (offset < header_bytes_ || offset > bytes_.size()) {
    Fail(ErrorKind::kCorrupt, "a JSON offset points outside its container's data");
  }
  return bytes_.substr(offset);
}

std::string_view JsonContainer::Key(uint32_t index) const {
  ByteReader entry(bytes_.substr(2 * width_ + index * (width_ + kKeyLengthBytes)));
  ByteReader key(From(ReadWord(entry, width_)));
  return key.Bytes(entry.U16());
}

JsonValue JsonContainer::Value(uint32_t index) const {
  ByteReader entry(bytes_.substr(value_entries_ + index * (1 + width_)));
  const JsonValue::Type type{entry.U8()};
  const JsonValue::Type last_inlined = width_ == 2 ? JsonValue::kUint16 : JsonValue::kUint32;
  if (type >= JsonValue::kLiteral && type <= last_inlined) {
    return {.type = type, .is_inlined = true, .bytes = entry.Bytes(width_)};
  }
  return {.type = type, .bytes = From(ReadWord(entry, width_))};
}

void JsonPrinter::Spend(size_t bytes) {
  if (bytes > unread_) Fail(ErrorKind::kCorrupt, "the parts of a JSON value overlap");
  unread_ -= bytes;
}

JsonContainer JsonPrinter::Open(JsonValue container, int depth) {
  if (depth >= kMaxJsonDepth) {
    Fail(ErrorKind::kCorrupt, "a JSON value is nested more than {} deep", kMaxJsonDepth);
  }
  const JsonContainer opened(container);
  Spend(opened.header_bytes());
  return opened;
}

std::string_view JsonPrinter::ReadKey(const JsonContainer& object, uint32_t index) {
  const std::string_view key = object.Key(index);
  Spend(key.size());
  return key;
}

inline uint64_t JsonPrinter::ReadNumber(JsonValue value, size_t width) {
  const uint64_t number = ByteReader(value.bytes).LittleEndian(width);
  if (!value.is_inlined) Spend(width);
  return number;
}

// Reads a length and then that many bytes. The length has seven bits to a byte, low bits first.
std::string_view JsonPrinter::ReadCounted(std::string_view bytes) {
  ByteReader in(bytes);
  uint64_t count = 0;
  for (int shift = 0; shift < 35; shift += 7) {
    const uint64_t byte = in.U8();
    count |= (byte & 0x7F) << shift;
    if (byte < 0x80) {
      const std::string_view counted = in.Bytes(count);
      Spend(bytes.size() - in.remaining());
      return counted;
    }
  }
  Fail(ErrorKind::kCorrupt, "a JSON length has more than five bytes");
}

void JsonPrinter::Print(JsonValue value, int depth) {
  if (value.is_object() || value.is_array()) {
    PrintContainer(value, depth);
  } else if (value.type == JsonValue::kString) {
    PrintString(ReadCounted(value.bytes));
  } else if (value.type == JsonValue::kOpaque) {
    PrintOpaque(value.bytes);
  } else if (value.type == JsonValue::kLiteral) {
    static constexpr std::string_view kLiterals[] = {"null", "true", "false"};
    const uint64_t literal = ReadNumber(value, 1);
    if (literal >= std::size(kLiterals)) Fail(ErrorKind::kCorrupt, "a JSON literal is not known");
    out_.Append(kLiterals[literal]);
  } else {
    PrintNumber(value);
  }
}

void JsonPrinter::PrintContainer(JsonValue value, int depth) {
  const JsonContainer container = Open(value, depth);
  out_.Append(value.is_object() ? "{" : "[");
  for (uint32_t index = 0; index < container.size(); ++index) {
    if (index > 0) out_.Append(", ");
    if (value.is_object()) {
      PrintString(ReadKey(container, index));
      out_.Append(": ");
    }
    Print(container.Value(index), depth + 1);
  }
  out_.Append(value.is_object() ? "}" : "]");
}

void JsonPrinter::PrintNumber(JsonValue value) {
  char* out = out_.Reserve(kMaxScalarText);
  switch (value.type) {
    case JsonValue::kInt16:
      return out_.Commit(WriteSigned(out, static_cast<int16_t>(ReadNumber(value, 2))));
    case JsonValue::kUint16:
      return out_.Commit(WriteUnsigned(out, ReadNumber(value, 2)));
    case JsonValue::kInt32:
      return out_.Commit(WriteSigned(out, static_cast<int32_t>(ReadNumber(value, 4))));
    case JsonValue::kUint32:
      return out_.Commit(WriteUnsigned(out, ReadNumber(value, 4)));
    case JsonValue::kInt64:
      return out_.Commit(WriteSigned(out, static_cast<int64_t>(ReadNumber(value, 8))));
    case JsonValue::kUint64:
      return out_.Commit(WriteUnsigned(out, ReadNumber(value, 8)));
    case JsonValue::kDouble:
      return out_.Commit(WriteDouble(out, std::bit_cast<double>(ReadNumber(value, 8))));
    default:
      Fail(ErrorKind::kCorrupt, "JSON type {} is not known", static_cast<int>(value.type));
  }
}

void JsonPrinter::PrintString(std::string_view text) {
  out_.Append("\"");
  while (true) {
    const size_t unescaped = UnescapedPrefix(text);
    out_.Append(text.substr(0, unescaped));
    text.remove_prefix(unescaped);
    if (text.empty()) break;
    // Up to U+00BF, a character's last byte is its code point.
    if (const size_t length = Utf8CharacterLength(text); length > 0) {
      AppendEscape(text[length - 1], out_);
      text.remove_prefix(length);
    } else {
      out_.Append("?");
      text.remove_prefix(1);
    }
  }
  out_.Append("\"");
}

void JsonPrinter::PrintOpaque(std::string_view bytes) {
  ByteReader head(bytes);
  const uint8_t type = head.U8();
  Spend(1);
  ByteReader in(ReadCounted(head.rest()));

  const auto open_string = [this](exact::JsonType letter) {
    out_.Append(style_ == JsonStyle::kTyped ? exact::kTypedJson : "\"");
    if (style_ == JsonStyle::kTyped) out_.Append(std::string(1, static_cast<char>(letter)));
  };
  const auto print_temporal = [&](exact::JsonType letter, auto write, auto... scale) {
    open_string(letter);
    out_.Commit(write(out_.Reserve(kMaxScalarText), static_cast<int64_t>(in.U64()), scale...));
    out_.Append("\"");
  };
  switch (FieldType{type}) {
    case FieldType::kNewDecimal: {
      const uint8_t precision = in.U8();
      const uint8_t scale = in.U8();
      const std::string_view digits = in.Bytes(DecimalSize(precision, scale));
      if (style_ == JsonStyle::kTyped) open_string(exact::JsonType::kDecimal);
      out_.Commit(WriteDecimal(out_.Reserve(kMaxScalarText), digits, precision, scale));
      if (style_ == JsonStyle::kTyped) out_.Append("\"");
      return;
    }
    case FieldType::kDate:
      return print_temporal(exact::JsonType::kDate, WritePackedDate);
    case FieldType::kTime:
      return print_temporal(exact::JsonType::kTime, WritePackedTime, 6);
    case FieldType::kDateTime:
    case FieldType::kTimestamp:
      return print_temporal(exact::JsonType::kDateTime, WritePackedDateTime, 6);
    default:
      open_string(exact::JsonType::kBytes);
      return PrintBase64(type, in.rest());
  }
}

// The caller has written the string's opening quote.
void JsonPrinter::PrintBase64(uint8_t type, std::string_view bytes) {
  // MySQL breaks the line after 76 characters.
  constexpr size_t kLineBytes = 57;
  out_.Append("base64:type");
  out_.Commit(WriteUnsigned(out_.Reserve(kMaxScalarText), type));
  out_.Append(":");
  for (size_t at = 0; at < bytes.size(); at += kLineBytes) {
    if (at > 0) out_.Append("\\n");
    const std::string_view line = bytes.substr(at, kLineBytes);
    char* out = out_.Reserve(2 * kLineBytes);
    out_.Commit(out + EVP_EncodeBlock(reinterpret_cast<uint8_t*>(out),
                                      reinterpret_cast<const uint8_t*>(line.data()),
                                      static_cast<int>(line.size())));
  }
  out_.Append("\"");
}

void AppendJson(std::string_view document, TextArena& out, JsonStyle style) {
  if (document.empty()) return;
  const JsonValue value = JsonValue::OfDocument(document);
  JsonPrinter printer(value.bytes.size(), out, style);
  printer.Print(value, 0);
  // A container that was updated in place has gaps, which are not read.
  const bool is_container = value.is_object() || value.is_array();
  if (is_container ? JsonContainer(value).bytes() < value.bytes.size() : printer.unread() > 0) {
    Fail(ErrorKind::kCorrupt, "bytes follow a JSON document");
  }
}

}  // namespace millrace::rows
