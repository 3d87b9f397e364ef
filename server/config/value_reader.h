#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "proto/error.h"
#include "server/config/configuration.h"
#include "server/config/keys.h"
#include "server/config/properties.h"

namespace millrace::config {

// The value in force for one key, with its placeholders expanded.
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

  // Returns `convert(text)`, and makes any Error of it a refusal of this value.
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

// Looks keys up through layers of properties, converts them, and keeps a record for people to
// read. It does no I/O. Every failure is kInvalid.
class ValueReader {
 public:
  // The first layer that has a key wins. The layers must outlive the reader. `destination` is
  // empty for server keys, where an empty value does not hide the layers below it.
  ValueReader(std::vector<const Properties*> layers, std::string destination);

  bool Has(std::string_view key) const { return Find(key) != nullptr; }
  // Leaves no record: for keys that are only checked.
  Value Peek(std::string_view key) const;
  Value Read(std::string_view key);

  // These take an empty value as the key's default.
  Value ReadOrDefault(std::string_view key);
  bool Flag(std::string_view key);
  int64_t Number(std::string_view key, int64_t least, int64_t most);
  size_t Choice(std::string_view key, std::initializer_list<std::string_view> choices);

  void Warn(const Value& value, std::string_view remark);
  // Takes over the record of another reader.
  void Absorb(const ValueReader& other);

  const std::vector<EffectiveValue>& values() const { return values_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  class Expansion;

  const Property* Find(std::string_view key) const;
  Value Expand(std::string_view key, const Property& property) const;
  Value Record(Value value);

  std::vector<const Properties*> layers_;
  std::string destination_;
  Names secret_names_;  // Those that a secret is made from, whatever they are called.
  std::vector<EffectiveValue> values_;
  std::vector<std::string> warnings_;
};

// An empty value gives `otherwise`.
bool ToFlag(const Value& value, bool otherwise);
int64_t ToNumber(const Value& value, int64_t least, int64_t most);
// The index of `item` among `choices`, in any case.
size_t ToChoice(const Value& value, std::string_view item,
                std::initializer_list<std::string_view> choices);

}  // namespace millrace::config
