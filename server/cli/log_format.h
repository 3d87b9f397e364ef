#pragma once

namespace millrace::cli {

enum class LogFormat { kText, kJson };

// Either way an event is one line, whatever names or SQL it holds.
void SetLogFormat(LogFormat format);

}  // namespace millrace::cli
