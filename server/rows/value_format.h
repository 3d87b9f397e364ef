#pragma once

#include <cstdint>

namespace millrace::rows {

class CharsetDecoder;

// How a row image stores a value.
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
  kFineTime,  // The forms with a fraction that MariaDB 5.3 brought.
  kFineDateTime,
  kFineTimestamp,
  // These follow their length.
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

// All that reading one column's values takes, decided once for a table map.
struct ValueFormat {
  Encoding encoding = Encoding::kSigned;
  uint8_t size = 0;       // Bytes of the value, or of its length.
  uint8_t precision = 0;  // Digits of DECIMAL; bytes of BINARY.
  uint8_t scale = 0;      // Fraction digits.
  bool wanted = false;
  JsonStyle json_style = JsonStyle::kPlain;
  const CharsetDecoder* charset = nullptr;  // Of wanted strings.

  bool has_length() const { return encoding >= Encoding::kString; }
};

}  // namespace millrace::rows
