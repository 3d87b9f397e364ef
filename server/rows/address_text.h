#pragma once

#include <string_view>

// These functions print MariaDB's UUID, INET4 and INET6 as SELECT does. Each takes the stored
// bytes, which may lack trailing zeros, writes at `out` and returns the end. They throw kCorrupt.

namespace millrace::rows {

char* WriteUuid(char* out, std::string_view stored);
char* WriteInet4(char* out, std::string_view stored);
char* WriteInet6(char* out, std::string_view stored);

}  // namespace millrace::rows
