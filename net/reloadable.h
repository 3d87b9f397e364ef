#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <utility>

namespace millrace::net {

// A password or certificate that is either fixed, or comes from a file that may be rewritten while
// the process runs. Ask for it at each connection. Any thread may call.
template <typename T>
class Reloadable {
 public:
  Reloadable() = default;
  template <std::convertible_to<T> Value>
  Reloadable(const Value& value) : fixed_(value) {}
  // `read` gives the file's present value, and does not fail.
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
