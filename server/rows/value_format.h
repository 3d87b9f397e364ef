#pragma once

#include <cstdint>

namespace millrace::rows {

class CharsetDecoder;

// Encoding says how a row image stores a value.
enum class Encoding : uint8_t {
  kSigned,
  kUnsigned,
  kOrdinal,  // An ENUM's index or a SET's mask.
  kBit,
  kFloat,
  kDouble,
  kDecimal,
  kYear,
  kDate,
  kTime,
  kDateTime,
  kTimestamp,
  kOldTime,  // The old forms are those of tables made before MySQL 5.6.4.
  kOldDateTime,
  kOldTimestamp,
  kHiresTime,  // MariaDB 5.3's forms with a fraction.
  kHiresDateTime,
  kHiresTimestamp,
  // From here on, a value is preceded by its length; has_length() relies on this order.
  kString,
  kPaddedBinary,
  kJson,
  kCompressed,  // The rest are MariaDB's.
  kUuid,
  kInet4,
  kInet6,
};

// kTyped tells decimals, dates and bytes from numbers and strings, as proto/exact.h says.
enum class JsonStyle : uint8_t { kPlain, kTyped };

// ValueFormat holds all that is needed to read a column's values. RowLayout sets it once per map.
struct ValueFormat {
  Encoding encoding = Encoding::kSigned;
  uint8_t size = 0;       // Bytes of the value, or of its length.
  uint8_t precision = 0;  // Digits of DECIMAL; bytes of BINARY.
  uint8_t scale = 0;      // Fraction digits.
  bool wanted = false;
  JsonStyle json_style = JsonStyle::kPlain;
  const CharsetDecoder* charset = nullptr;  // Set only for wanted strings.

  bool has_length() const { return encoding >= Encoding::kString; }
  bool is_timestamp() const {
    return encoding == Encoding::kTimestamp || encoding == Encoding::kOldTimestamp ||
           encoding == Encoding::kHiresTimestamp;
  }
};

}  // namespace millrace::rows
