#pragma once

#include <string>
#include <string_view>

namespace millrace::rows {

// Mask says what a consumer gets in place of a column's value. NULL stays NULL.
struct Mask {
  enum class Kind { kNull, kHash, kPrefix };  // The strictest comes first.

  Kind kind = Kind::kNull;
  size_t prefix = 0;  // In characters.
  std::string secret;

  std::string Apply(std::string_view text) const;  // Not for kNull.
  auto operator<=>(const Mask&) const = default;
};

}  // namespace millrace::rows
