#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace millrace {

// These functions convert between an enum and the names that users see. The enum's namespace must
// have a function NamesOf(Enum) that returns the names in the order of the values.

template <typename Enum>
std::string NameOf(Enum value) {
  return NamesOf(value).at(static_cast<size_t>(value));
}

template <typename Enum>
std::optional<Enum> ParseEnum(std::string_view name) {
  const auto names = NamesOf(Enum());
  for (size_t value = 0; value < names.size(); ++value) {
    if (name == names[value]) return static_cast<Enum>(value);
  }
  return std::nullopt;
}

}  // namespace millrace
