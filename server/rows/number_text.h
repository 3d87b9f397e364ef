#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

// These functions print numbers. Each Write function writes at `out` and returns the end.

namespace millrace::rows {

// Room for any number, date or time.
inline constexpr size_t kMaxScalarText = 96;

inline constexpr auto kPowersOfTen = [] {
  std::array<uint64_t, 20> powers = {1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

// `value` is below 100.
inline char* WriteTwoDigits(char* out, uint64_t value) {
  static constexpr auto kPairs = [] {
    std::array<char, 200> pairs{};
    for (size_t i = 0; i < 100; ++i) {
      pairs[2 * i] = static_cast<char>('0' + i / 10);
      pairs[2 * i + 1] = static_cast<char>('0' + i % 10);
    }
    return pairs;
  }();
  std::memcpy(out, &kPairs[2 * value], 2);
  return out + 2;
}

// Writes exactly `count` digits, which must be enough for `value`.
inline char* WriteDigits(char* out, uint64_t value, size_t count) {
  size_t left = count;
  for (; left >= 2; left -= 2, value /= 100) WriteTwoDigits(out + left - 2, value % 100);
  if (left == 1) *out = static_cast<char>('0' + value);
  return out + count;
}

inline char* WriteUnsigned(char* out, uint64_t value) {
  // 1233 / 4096 is close to log10(2).
  const size_t at_least = std::bit_width(value | 1) * 1233 >> 12;
  return WriteDigits(out, value, at_least + ((value | 1) >= kPowersOfTen[at_least]));
}

inline char* WriteSigned(char* out, int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  *out = '-';
  return WriteUnsigned(out + (value < 0), value < 0 ? -bits : bits);
}

// These print as Java 19 and later do.
char* WriteFloat(char* out, float value);
char* WriteDouble(char* out, double value);

// The size of a stored DECIMAL. Throws kCorrupt for an impossible precision or scale.
size_t DecimalSize(uint32_t precision, uint32_t scale);
// `bytes` must have DecimalSize() bytes. Throws kCorrupt.
char* WriteDecimal(char* out, std::string_view bytes, uint32_t precision, uint32_t scale);

}  // namespace millrace::rows
