#include "server/rows/address_text.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace millrace::rows {
namespace {

template <size_t kSize>
std::array<uint8_t, kSize> Padded(std::string_view stored) {
  if (stored.size() > kSize) {
    Fail(ErrorKind::kCorrupt, "a value of {} bytes has {}", kSize, stored.size());
  }
  std::array<uint8_t, kSize> bytes{};
  std::ranges::copy(stored, bytes.begin());
  return bytes;
}

char* WriteDotted(char* out, const uint8_t* bytes) {
  return fmt::format_to(out, "{}.{}.{}.{}", bytes[0], bytes[1], bytes[2], bytes[3]);
}

}  // namespace

char* WriteUuid(char* out, std::string_view stored) {
  const auto bytes = Padded<16>(stored);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) *out++ = '-';
    *out++ = "0123456789abcdef"[bytes[i] >> 4];
    *out++ = "0123456789abcdef"[bytes[i] & 15];
  }
  return out;
}

char* WriteInet4(char* out, std::string_view stored) {
  return WriteDotted(out, Padded<4>(stored).data());
}

// Unlike inet_ntop, MariaDB writes "::" for a single zero group too.
char* WriteInet6(char* out, std::string_view stored) {
  constexpr size_t kGroups = 8;
  const auto bytes = Padded<2 * kGroups>(stored);
  const auto group = [&bytes](size_t i) { return bytes[2 * i] << 8 | bytes[2 * i + 1]; };
  size_t gap = kGroups;
  size_t gap_size = 0;
  for (size_t i = 0, zeros = 0; i < kGroups; ++i) {
    zeros = group(i) == 0 ? zeros + 1 : 0;
    if (zeros <= gap_size) continue;
    gap = i + 1 - zeros;
    gap_size = zeros;
  }
  const bool holds_inet4 = gap == 0 && (gap_size == 6 || (gap_size == 5 && group(5) == 0xffff));
  for (size_t i = 0; i < kGroups; ++i) {
    if (i == gap) {
      out = std::fill_n(out, i == 0 ? 2 : 1, ':');
      i += gap_size - 1;
    } else if (i == 6 && holds_inet4) {
      return WriteDotted(out, &bytes[2 * i]);
    } else {
      out = fmt::format_to(out, "{:x}", group(i));
      if (i + 1 < kGroups) *out++ = ':';
    }
  }
  return out;
}

}  // namespace millrace::rows
