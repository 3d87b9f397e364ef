#pragma once

#include <cstdint>

// These constants are the bits of a logged sql_mode that change what DDL means.

namespace millrace::tsdb::sql_mode {

inline constexpr uint64_t kRealAsFloat = 1 << 0;
inline constexpr uint64_t kAnsiQuotes = 1 << 2;
inline constexpr uint64_t kOracle = 1 << 9;  // In MariaDB, another grammar with other types.
inline constexpr uint64_t kMaxDb = 1 << 12;  // Only 5.7 and MariaDB: TIMESTAMP means DATETIME.
inline constexpr uint64_t kNoTableOptions = 1 << 14;
inline constexpr uint64_t kAnsi = 1 << 18;
inline constexpr uint64_t kNoBackslashEscapes = 1 << 20;

// Under any of these the server prints a CREATE TABLE without its character set: ANSI, and 5.7's
// POSTGRESQL to MAXDB, NO_TABLE_OPTIONS, MYSQL323 and MYSQL40.
inline constexpr uint64_t kHidesTableOptions = kAnsi | 0x1f << 8 | kNoTableOptions | 3 << 16;

}  // namespace millrace::tsdb::sql_mode
