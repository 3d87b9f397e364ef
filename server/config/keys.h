#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/config/properties.h"

namespace millrace::config {

enum class Scope { kServer, kDestination };

enum class Use {
  kRead,     // It becomes a setting, or is refused or warned of where it is read.
  kIgnored,  // It steers a part of Canal that has no counterpart; an unusual value is warned of.
  kIdle,     // It has no effect in Canal either, short of a key that is refused.
};

struct Key {
  std::string_view name;  // A final '*' stands for any text.
  Scope scope;
  Use use;
  // kRead: the default. kIgnored: Canal's shipped value, then others as harmless, split by '|'.
  std::string_view value;
};

std::span<const Key> AllKeys();
const Key* FindKey(std::string_view name);

// Judges by the name alone, so that it also serves for environment variables.
bool NamesASecret(std::string_view name);

using Names = std::set<std::string, std::less<>>;

// Adds the names that the placeholders in `value` refer to.
void CollectPlaceholderNames(std::string_view value, Names& names);

// Warnings for the keys that are unknown or have no effect. `scope` is that of the file: server
// keys do not count in a destination's. `destinations` may have keys of their own, and a key
// that is one of the `placeholders` is in use.
std::vector<std::string> AuditKeys(const Properties& properties, Scope scope,
                                   const std::vector<std::string>& destinations,
                                   const Names& placeholders);

}  // namespace millrace::config
