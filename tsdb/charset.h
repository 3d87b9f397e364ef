#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace millrace::tsdb {

// Charset is one of MySQL's character sets. Each is static, so pointers to it are always valid.
struct Charset {
  std::string_view name;  // Lower case; "utf8mb3", never "utf8".
  uint8_t max_bytes;      // Of one character.
};

// From 10.6 on, MariaDB reads "utf8" as utf8mb3 or utf8mb4, depending on the session's old_mode,
// which the binlog lacks. This name stands for either. FindCharset gives the default, utf8mb3.
inline constexpr std::string_view kEitherUtf8 = "utf8";

// Whether two of the model's character sets may be the same one.
bool MayBeSameCharset(std::string_view a, std::string_view b);

// Each returns null for what no supported server has. Names may be in any case.
const Charset* FindCharset(std::string_view name);
const Charset* CharsetOfCollation(std::string_view collation);
const Charset* CharsetOfCollation(uint32_t collation_id);

// The collation that a statement meant when it named only a character set. `logged` is the
// comma-separated list of default collation ids in the statement's event. Returns the id that
// belongs to `charset`, or else the name of its default in MySQL 5.7 and MariaDB 10.
std::string DefaultCollation(const Charset& charset, std::string_view logged);

}  // namespace millrace::tsdb
