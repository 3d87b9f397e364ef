#pragma once

#include <cstdint>
#include <string_view>

namespace millrace::tsdb {

// One of MySQL's character sets. Pointers to it stay valid for good.
struct Charset {
  std::string_view name;  // Lower case; "utf8mb3", never "utf8".
  uint8_t max_bytes;      // Of one character.
};

// Each returns null for what no supported server has. Names may be in any case.
const Charset* FindCharset(std::string_view name);
const Charset* CharsetOfCollation(std::string_view collation);
const Charset* CharsetOfCollation(uint32_t collation_id);

}  // namespace millrace::tsdb
