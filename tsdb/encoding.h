#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/byte_reader.h"

// These functions write the fields of the stored formats. ByteReader's Packed and PackedBytes read
// them back.

namespace millrace::tsdb {

inline void AppendNumber(std::string& out, uint64_t value) {
  if (value < 251) return AppendLittleEndian(out, value, 1);
  const bool is_short = value <= UINT16_MAX;
  AppendLittleEndian(out, is_short ? 252 : 254, 1);
  AppendLittleEndian(out, value, is_short ? 2 : 8);
}

inline void AppendText(std::string& out, std::string_view text) {
  AppendNumber(out, text.size());
  out += text;
}

}  // namespace millrace::tsdb
