#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// These functions handle text as bytes. They know ASCII's case and blanks, and leave other bytes
// alone.
std::string ToLower(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);
std::string_view Trim(std::string_view text);

// The trimmed pieces between separators, without the empty ones.
std::vector<std::string_view> SplitList(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& items, std::string_view separator);

// "1 row", "2 rows".
std::string Counted(uint64_t count, std::string_view noun);

// As one word of a shell command; quoted only if it has to be.
std::string ShellWord(std::string_view text);

std::string ToHex(std::string_view bytes);  // Lower case.
std::optional<std::string> FromHex(std::string_view hex);

// The decimal number that is the whole of `text`, if it fits.
template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

// The same, with 0 for any other text, such as the empty one that stands for SQL's NULL.
template <typename Number = uint64_t>
Number NumberOrZero(std::string_view text) {
  return ParseNumber<Number>(text).value_or(0);
}

}  // namespace millrace
