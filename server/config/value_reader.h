#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <filesystem>
#include "server/config/configuration.h"
#include "server/config/keys.h"
#include "server/config/properties.h"
#include "server/config/value.h"

namespace millrace::config {

// ValueReader looks keys up in layers of properties, converts their values, and records what it has
// read for people to see. Configuration makes one for each load, on the caller's thread. It reads
// no file but the secrets that values refer to, and every failure is kInvalid.
class ValueReader {
 public:
  // The first layer that has a key wins. The layers must outlive the reader. `destination` is
  // empty for server keys, where an empty value does not hide the layers below it.
  ValueReader(std::vector<const Properties*> layers, std::string destination,
              std::filesystem::path secrets_folder = {});
  // A reader of the same layers that has recorded nothing yet, with `top` above them if it is
  // given.
  ValueReader Fresh(const Properties* top = nullptr) const;

  bool Has(std::string_view key) const { return Find(key) != nullptr; }
  Names KeysStartingWith(std::string_view prefix) const;
  std::string OriginOf(std::string_view key) const {
    return Has(key) ? Find(key)->origin : "default";
  }
  // Like Read, but leaves no record. It is for keys that are only checked.
  Value Peek(std::string_view key) const;
  Value Read(std::string_view key);
  // The text with the single backslashes that a properties file drops; empty if it has none.
  std::string AsTyped(std::string_view key) const;

  // The value as a property that needs no other.
  Property Expanded(std::string_view key) const;

  // These take an empty value as the key's default.
  Value ReadOrDefault(std::string_view key);
  Value ReadOr(std::string_view key,
               const std::string& otherwise);  // For a key that has no fixed one.
  bool Flag(std::string_view key);
  int64_t Number(std::string_view key, int64_t least, int64_t most);
  size_t Choice(std::string_view key, const std::vector<std::string>& choices);

  void Warn(const Value& value, std::string_view remark);
  // Appends the values and warnings that `other` has recorded.
  void Absorb(const ValueReader& other);

  const std::vector<EffectiveValue>& values() const { return values_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  // It differs between two readers if any value that they were asked for does.
  std::string digest() const;

 private:
  class Expansion;

  const Property* Find(std::string_view key) const;
  Value Expand(std::string_view key, const Property& property, bool as_typed = false) const;
  Value Record(Value value);

  std::vector<const Properties*> layers_;
  std::string destination_;
  std::filesystem::path secrets_folder_;
  mutable std::string seen_;
  Names secret_names_;  // Names that a secret's placeholders refer to; secret too.
  std::vector<EffectiveValue> values_;
  std::vector<std::string> warnings_;
};

}  // namespace millrace::config
