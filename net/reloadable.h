#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <utility>

namespace millrace::net {

// Reloadable holds a password or certificate that is either fixed, or comes from a file that may be
// rewritten while the process runs. Call Get for each new connection, from any thread.
template <typename T>
class Reloadable {
 public:
  Reloadable() = default;
  template <std::convertible_to<T> Value>
  Reloadable(const Value& value) : fixed_(value) {}
  // `read` returns the file's current value. It must be thread-safe, and must not throw.
  Reloadable(std::string path, std::function<T()> read)
      : path_(std::move(path)), read_(std::move(read)) {}

  T Get() const { return read_ ? read_() : fixed_; }
  bool empty() const { return Get() == T(); }
  const std::string& path() const { return path_; }  // Empty for a fixed value.

  bool operator==(const Reloadable& other) const {
    return path_ == other.path_ && fixed_ == other.fixed_;
  }

 private:
  T fixed_;
  std::string path_;
  std::function<T()> read_;
};

}  // namespace millrace::net
