#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace millrace::config {

// BadKey is the Error that refuses the value of one key.
class BadKey : public Error {
 public:
  BadKey(std::string key, const std::string& message)
      : Error(ErrorKind::kInvalid, message), key_(std::move(key)) {}

  const std::string& key() const { return key_; }

 private:
  std::string key_;
};

// Value is the value in force for one key, with its placeholders expanded. The functions here that
// refuse a value throw kInvalid with its key and origin, and without its secrets.
struct Value {
  std::string key;
  std::string text;
  std::string origin;
  std::vector<std::string> secrets;  // The parts of `text` that must not be shown.

  bool is_default() const { return origin == "default"; }
  std::string Shown() const;
  // "key = value (origin): remark", without secrets.
  std::string Describe(std::string_view remark) const;
  [[noreturn]] void Refuse(std::string_view problem) const;

  // Returns `convert(text)`. If that throws an Error, refuses this value with the Error's message.
  template <typename Convert>
  auto As(const Convert& convert) const {
    try {
      return convert(text);
    } catch (const Error& error) {
      Refuse(WithoutSecrets(error.what()));
    }
  }

 private:
  std::string WithoutSecrets(std::string message) const;
};

// An empty value gives `otherwise`.
bool ToFlag(const Value& value, bool otherwise);
int64_t ToNumber(const Value& value, int64_t least, int64_t most);
// The index of `item` among `choices`, in any case.
size_t ToChoice(const Value& value, std::string_view item, const std::vector<std::string>& choices);

}  // namespace millrace::config
