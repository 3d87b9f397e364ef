#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace millrace {

// LogScope rewords what its thread logs for as long as it lives. It is for code that does not know
// on whose behalf it runs. It is a local variable, and `reword` must outlive it.
class LogScope {
 public:
  using Reword = std::function<std::string(std::string_view line)>;  // An empty line is left out.

  explicit LogScope(const Reword& reword) : outer_(std::exchange(Current(), &reword)) {}
  LogScope(const LogScope&) = delete;
  LogScope& operator=(const LogScope&) = delete;
  ~LogScope() { Current() = outer_; }

  static std::string Reworded(std::string_view line) {
    return Current() != nullptr && *Current() ? (*Current())(line) : std::string(line);
  }

 private:
  static const Reword*& Current() {
    thread_local const Reword* current = nullptr;
    return current;
  }

  const Reword* const outer_;
};

}  // namespace millrace
