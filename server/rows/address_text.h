#pragma once

#include <string_view>

// MariaDB's UUID, INET4 and INET6 as SELECT prints them. Each function takes the value's bytes, of
// which trailing zeros may be left out, puts text at `out` and returns its end. Throws kCorrupt.

namespace millrace::rows {

char* WriteUuid(char* out, std::string_view stored);
char* WriteInet4(char* out, std::string_view stored);
char* WriteInet6(char* out, std::string_view stored);

}  // namespace millrace::rows
