#pragma once

#include <cstdint>
#include <string_view>

#include "server/rows/text_arena.h"
#include "server/rows/value_format.h"

// This header reads MySQL's binary JSON, and prints it as text.

namespace millrace::rows {

// MySQL itself stops at 100 levels.
inline constexpr int kMaxJsonDepth = 150;

// JsonValue is a view of a value in MySQL's binary JSON form.
struct JsonValue {
  enum Type : uint8_t {
    kSmallObject = 0,
    kLargeObject = 1,
    kSmallArray = 2,
    kLargeArray = 3,
    kLiteral = 4,
    kInt16 = 5,
    kUint16 = 6,
    kInt32 = 7,
    kUint32 = 8,
    kInt64 = 9,
    kUint64 = 10,
    kDouble = 11,
    kString = 12,
    kOpaque = 15,
  };

  // Throws kCorrupt if `document` is empty.
  static JsonValue OfDocument(std::string_view document);

  bool is_object() const { return type <= kLargeObject; }
  bool is_array() const { return type == kSmallArray || type == kLargeArray; }

  Type type = kLiteral;
  bool is_inlined = false;  // It lies in its container's header.
  std::string_view bytes;   // From the value's start to the end of its container or document.
};

// JsonContainer is a view of an object's members or an array's elements. It throws kCorrupt.
class JsonContainer {
 public:
  explicit JsonContainer(JsonValue value);

  uint32_t size() const { return size_; }
  size_t bytes() const { return bytes_.size(); }
  size_t header_bytes() const { return header_bytes_; }
  std::string_view Key(uint32_t index) const;
  JsonValue Value(uint32_t index) const;

 private:
  std::string_view From(size_t offset) const;

  std::string_view bytes_;
  size_t width_;  // The bytes of each count and offset.
  uint32_t size_;
  size_t value_entries_;  // Where the value entries start.
  size_t header_bytes_;
};

// JsonPrinter writes binary JSON as text, as a local of its caller. It throws kCorrupt. The parts
// of a valid document do not overlap, so it refuses to read more bytes than its input has, which
// bounds its time and its output.
class JsonPrinter {
 public:
  JsonPrinter(size_t input_bytes, TextArena& out, JsonStyle style = JsonStyle::kPlain)
      : unread_(input_bytes), out_(out), style_(style) {}

  // `depth` is the number of containers around the value.
  void Print(JsonValue value, int depth);
  void PrintString(std::string_view text);

  size_t unread() const { return unread_; }
  JsonContainer Open(JsonValue container, int depth);
  std::string_view ReadKey(const JsonContainer& object, uint32_t index);

 private:
  void Spend(size_t bytes);
  uint64_t ReadNumber(JsonValue value, size_t width);
  std::string_view ReadCounted(std::string_view bytes);
  void PrintContainer(JsonValue value, int depth);
  void PrintNumber(JsonValue value);
  void PrintOpaque(std::string_view bytes);
  void PrintBase64(uint8_t type, std::string_view bytes);

  size_t unread_;
  TextArena& out_;
  JsonStyle style_;
};

// Appends the text of a whole binary document; nothing for one of no bytes. Throws kCorrupt, also
// if bytes follow the document.
void AppendJson(std::string_view document, TextArena& out, JsonStyle style = JsonStyle::kPlain);

}  // namespace millrace::rows
