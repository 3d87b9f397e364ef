#include "server/rows/number_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"

namespace millrace::rows {
namespace {

// DECIMAL keeps nine digits in four bytes, and the digits left over in as few as hold them.
constexpr uint32_t kGroupDigits = 9;
constexpr uint8_t kGroupBytes[] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
// A column has at most 65 digits; the results of arithmetic, which JSON can hold, have up to 81.
constexpr uint32_t kMaxDecimalDigits = 81;
static_assert(kMaxDecimalDigits + sizeof "-0." <= kMaxScalarText);

char* Write(char* out, std::string_view text) { return std::ranges::copy(text, out).out; }

template <typename Real>
char* WriteReal(char* out, Real value) {
  if (std::isnan(value)) return Write(out, "NaN");
  if (std::signbit(value)) *out++ = '-';
  value = std::abs(value);
  if (std::isinf(value)) return Write(out, "Infinity");

  char text[32];  // As in "1.25e+07".
  char* end = std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr;
  if (text[1] == 'e' && std::fpclassify(value) == FP_SUBNORMAL) {
    // Java prints at least two digits, and for a subnormal the second may not be 0: 4.9E-324.
    end = std::to_chars(text, std::end(text), value, std::chars_format::scientific, 1).ptr;
  }
  const char* mark = end[-4] == 'e' ? end - 4 : end - 5;
  int exponent = 0;
  for (const char* digit = mark + 2; digit != end; ++digit) exponent = exponent * 10 + *digit - '0';
  if (mark[1] == '-') exponent = -exponent;
  std::string_view tail = mark == text + 1 ? std::string_view() : std::string_view(text + 2, mark);

  const bool is_plain = exponent >= -3 && exponent < 7;
  if (is_plain && exponent < 0) {
    out = Write(out, std::string_view("0.00").substr(0, 1 - exponent));
    *out++ = text[0];
    return Write(out, tail);
  }
  *out++ = text[0];
  for (int place = 0; is_plain && place < exponent; ++place) {
    *out++ = tail.empty() ? '0' : tail.front();
    if (!tail.empty()) tail.remove_prefix(1);
  }
  *out++ = '.';
  out = Write(out, tail.empty() ? "0" : tail);
  if (is_plain) return out;
  *out++ = 'E';
  return WriteSigned(out, exponent);
}

// Reads a DECIMAL's groups of digits. The top bit of the first byte is set unless the number is
// negative, in which case all other bits are inverted too.
class DigitGroups {
 public:
  explicit DigitGroups(std::string_view bytes)
      : next_(bytes.data()), inversion_((bytes.front() & 0x80) != 0 ? 0 : 0xFF) {}

  bool negative() const { return inversion_ != 0; }

  uint32_t Read(uint32_t digits) {
    uint32_t group = 0;
    for (int left = kGroupBytes[digits]; left > 0; --left, sign_bit_ = 0) {
      group = group << 8 | (static_cast<uint8_t>(*next_++) ^ inversion_ ^ sign_bit_);
    }
    if (group >= kPowersOfTen[digits]) [[unlikely]] {
      Fail(ErrorKind::kCorrupt, "a DECIMAL value has more digits than its type");
    }
    return group;
  }

 private:
  const char* next_;
  uint32_t inversion_;
  uint32_t sign_bit_ = 0x80;
};

}  // namespace

char* WriteFloat(char* out, float value) { return WriteReal(out, value); }
char* WriteDouble(char* out, double value) { return WriteReal(out, value); }

size_t DecimalSize(uint32_t precision, uint32_t scale) {
  if (precision == 0 || precision > kMaxDecimalDigits || scale > precision) {
    Fail(ErrorKind::kCorrupt, "there is no type DECIMAL({},{})", precision, scale);
  }
  const auto size = [](size_t digits) {
    return digits / kGroupDigits * kGroupBytes[kGroupDigits] + kGroupBytes[digits % kGroupDigits];
  };
  return size(precision - scale) + size(scale);
}

char* WriteDecimal(char* out, std::string_view bytes, uint32_t precision, uint32_t scale) {
  DigitGroups groups(bytes);
  if (groups.negative()) *out++ = '-';
  const char* const start = out;
  for (uint32_t left = precision - scale; left > 0;) {
    const uint32_t digits = (left - 1) % kGroupDigits + 1;
    const uint32_t group = groups.Read(digits);
    if (out != start) {
      out = WriteDigits(out, group, digits);
    } else if (group != 0) {
      out = WriteUnsigned(out, group);
    }
    left -= digits;
  }
  if (out == start) *out++ = '0';
  if (scale > 0) *out++ = '.';
  for (uint32_t left = scale; left > 0;) {
    const uint32_t digits = std::min(left, kGroupDigits);
    out = WriteDigits(out, groups.Read(digits), digits);
    left -= digits;
  }
  return out;
}

}  // namespace millrace::rows
