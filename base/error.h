#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace millrace {

enum class ErrorKind {
  kInvalid,      // A setting, argument or request is wrong.
  kCorrupt,      // Bytes that were read do not follow their format.
  kRefused,      // Going on could lose or misname data; an operator has to act.
  kUnavailable,  // A server or disk failed; the same call may succeed later.
  kCancelled,    // The owner asked the work to stop.
};

// The one exception that Millrace throws. Its text names the cause and, where there is one, the
// way out. It never holds row values or secrets.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

[[noreturn]] void FailWith(ErrorKind kind, fmt::string_view format, fmt::format_args args);

// Throws an Error with a formatted message.
template <typename... Args>
[[noreturn]] void Fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  FailWith(kind, format, fmt::make_format_args(args...));
}

}  // namespace millrace
