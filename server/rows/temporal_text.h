#pragma once

#include <cstdint>

#include "server/rows/time_zone.h"

// Each Write function puts text at `out`, returns its end, and throws kCorrupt for a value that
// its type cannot hold. `scale` is the number of fraction digits, at most 6.

namespace millrace::rows {

char* WriteYear(char* out, uint64_t stored);
char* WriteDate(char* out, uint64_t stored);

// MySQL's packed forms: the fields above bit 24, microseconds below, and negated as a whole.
char* WritePackedDate(char* out, int64_t packed);
char* WritePackedDateTime(char* out, int64_t packed, uint32_t scale);
char* WritePackedTime(char* out, int64_t packed, uint32_t scale);

// The forms of row images since MySQL 5.6.4: big-endian, with (scale + 1) / 2 bytes of fraction.
char* WriteTime(char* out, uint64_t stored, uint32_t scale);
char* WriteDateTime(char* out, uint64_t stored, uint32_t scale);
char* WriteTimestamp(char* out, uint64_t stored, uint32_t scale, const TimeZone& zone);

// The forms before it: the decimal numbers HHMMSS and YYYYMMDDHHMMSS.
char* WriteOldTime(char* out, int64_t stored);
char* WriteOldDateTime(char* out, uint64_t stored);

// The forms of MariaDB 5.3: big-endian, counted in units of the last fraction digit.
char* WriteFineTime(char* out, uint64_t stored, uint32_t scale);
char* WriteFineDateTime(char* out, uint64_t stored, uint32_t scale);
char* WriteFineTimestamp(char* out, uint64_t stored, uint32_t scale, const TimeZone& zone);

}  // namespace millrace::rows
