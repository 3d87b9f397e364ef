#pragma once

namespace millrace::cli {

enum class LogFormat { kText, kJson };

// Sets how the process logs. In either format an event is one line, whatever names or SQL it holds.
void SetLogFormat(LogFormat format);

}  // namespace millrace::cli
