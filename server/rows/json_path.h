#pragma once

#include <cstdint>
#include <string_view>

#include "server/rows/text_arena.h"

namespace millrace::rows {

// JsonPathLeg is one step of a JSON path: `.key`, `."key"`, `[3]`, `[last]` or `[last-3]`.
struct JsonPathLeg {
  bool is_member = false;
  std::string_view key;
  uint32_t index = 0;
  bool from_end = false;

  // The index that it means in an array of `size` elements. It may be out of range.
  int64_t PlaceIn(uint32_t size) const { return from_end ? int64_t{size} - 1 - index : index; }
};

// JsonPathReader reads the path of a JSON diff, as a local of its caller. It throws kCorrupt.
class JsonPathReader {
 public:
  // Keys are views into `path`, or finished texts of `keys`.
  JsonPathReader(std::string_view path, TextArena& keys);

  bool done() const { return rest_.empty(); }
  JsonPathLeg Next();

 private:
  bool Take(std::string_view prefix);
  std::string_view TakeQuotedKey();
  uint32_t TakeHexUnit();

  std::string_view rest_;
  TextArena& keys_;
};

}  // namespace millrace::rows
