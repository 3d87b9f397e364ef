#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace millrace::rows {

// CharsetTables is a view of the conversion tables that are embedded in the program, which any
// thread may read. scripts/generate-charsets writes them and describes their format. The
// constructor throws kCorrupt if they are of another version.
class CharsetTables {
 public:
  struct Root {
    char name[16];
    uint16_t node;
  };

  // A code point and the number of bytes that stood for it.
  struct Character {
    uint32_t code_point;
    uint32_t length;
  };
  static constexpr Character kIllFormed = {'?', 1};

  CharsetTables();

  std::span<const Root> roots() const { return roots_; }

  // The character that starts `bytes`, in the character set whose root is `node`.
  Character Read(uint16_t node, std::string_view bytes) const {
    for (uint32_t at = 0; at < bytes.size(); ++at) {
      const uint32_t place = static_cast<uint8_t>(bytes[at]) - uint32_t{nodes_[node].first_byte};
      if (place >= nodes_[node].count) break;
      const uint16_t entry = entries_[nodes_[node].first_entry + place];
      if (entry == kNoEntry) break;
      if (entry < kFirstChild || entry > kLastChild) return {entry, at + 1};
      node = entry - kFirstChild;
    }
    return kIllFormed;
  }
  // The same for gb18030, which also has forms of four bytes.
  Character ReadGb18030(uint16_t node, std::string_view bytes) const;

 private:
  static constexpr uint16_t kFirstChild = 0xD800;
  static constexpr uint16_t kLastChild = 0xDFFF;
  static constexpr uint16_t kNoEntry = 0xFFFF;

#pragma pack(push, 2)
  struct Node {
    uint16_t first_byte;
    uint16_t count;
    uint32_t first_entry;
  };
  struct Range {
    uint32_t first_form;
    uint32_t count;
    uint32_t first_code_point;
  };
#pragma pack(pop)

  std::span<const Root> roots_;
  std::span<const Node> nodes_;
  std::span<const Range> ranges_;
  const uint16_t* entries_;
};

}  // namespace millrace::rows
