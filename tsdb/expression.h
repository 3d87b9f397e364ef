#pragma once

#include <string_view>

// These functions inspect a generated column's expression, as information_schema shows it.

namespace millrace::tsdb {

// Whether its value depends on the session's time zone or settings, whatever columns it reads.
bool ReadsSessionSettings(std::string_view expression);
bool ReadsColumn(std::string_view expression, std::string_view column);

}  // namespace millrace::tsdb
