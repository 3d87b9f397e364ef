#pragma once

#include <cstdint>

#include "server/rows/time_zone.h"

// These functions print dates and times. Each writes at `out`, returns the end, and throws kCorrupt
// for a value that its type cannot hold. `scale` is the number of fraction digits, at most 6.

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

// The forms before MySQL 5.6.4: the decimal numbers HHMMSS and YYYYMMDDHHMMSS.
char* WriteOldTime(char* out, int64_t stored);
char* WriteOldDateTime(char* out, uint64_t stored);

// MariaDB 5.3's high-resolution forms: big-endian, counted in units of the last fraction digit.
char* WriteHiresTime(char* out, uint64_t stored, uint32_t scale);
char* WriteHiresDateTime(char* out, uint64_t stored, uint32_t scale);
char* WriteHiresTimestamp(char* out, uint64_t stored, uint32_t scale, const TimeZone& zone);

}  // namespace millrace::rows
