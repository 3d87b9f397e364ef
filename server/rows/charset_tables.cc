#include "server/rows/charset_tables.h"

#include <algorithm>

#include "base/error.h"

asm(".pushsection .rodata\n"
    "/* " CHARSET_TABLES_HASH
    " */\n"
    ".balign 8\n"
    "millrace_charset_tables:\n"
    ".incbin \"" CHARSET_TABLES_PATH
    "\"\n"
    ".popsection\n");

extern "C" [[gnu::visibility("hidden")]] const char millrace_charset_tables[];

namespace millrace::rows {
namespace {

constexpr uint16_t kVersion = 1;

struct Header {
  char magic[4];
  uint16_t version;
  uint16_t roots;
  uint16_t nodes;
  uint16_t ranges;
};

template <typename T>
std::span<const T> Take(const char*& at, size_t count) {
  const std::span items(reinterpret_cast<const T*>(at), count);
  at += items.size_bytes();
  return items;
}

}  // namespace

CharsetTables::CharsetTables() {
  const char* at = millrace_charset_tables;
  const Header& header = Take<Header>(at, 1).front();
  if (std::string_view(header.magic, sizeof header.magic) != "MRCS" || header.version != kVersion) {
    Fail(ErrorKind::kCorrupt,
         "the embedded character tables are not of version {}; run scripts/generate-charsets and "
         "build again",
         kVersion);
  }
  roots_ = Take<Root>(at, header.roots);
  nodes_ = Take<Node>(at, header.nodes);
  ranges_ = Take<Range>(at, header.ranges);
  entries_ = reinterpret_cast<const uint16_t*>(at);
}

CharsetTables::Character CharsetTables::ReadGb18030(uint16_t node, std::string_view bytes) const {
  if (bytes.size() < 4) return Read(node, bytes);
  // A four-byte form is a number whose digits are from 0x81-0xFE and 0x30-0x39 by turns.
  uint32_t form = 0;
  for (size_t at = 0; at < 4; ++at) {
    const uint32_t base = at % 2 == 0 ? 126 : 10;
    const uint32_t digit = static_cast<uint8_t>(bytes[at]) - (at % 2 == 0 ? 0x81U : 0x30U);
    if (digit >= base) return Read(node, bytes);
    form = form * base + digit;
  }
  const auto range = std::ranges::partition_point(
      ranges_, [&](const Range& each) { return each.first_form + each.count <= form; });
  if (range == ranges_.end() || form < range->first_form) return {'?', 4};
  return {range->first_code_point + (form - range->first_form), 4};
}

}  // namespace millrace::rows
