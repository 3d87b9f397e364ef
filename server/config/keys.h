#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <optional>
#include "server/config/properties.h"

namespace millrace::config {

// This header lists every known key with its default, and checks files for unknown keys.

enum class Scope { kServer, kDestination };

enum class Use {
  kRead,     // It becomes a setting, or the code that reads it refuses it or warns.
  kIgnored,  // It controls a part of Canal that Millrace lacks; an unusual value gets a warning.
  kIdle,     // It has no effect in Canal either, except together with a key that is refused.
};

struct Key {
  std::string_view name;  // A final '*' stands for any text.
  Scope scope;
  Use use;
  // For kRead, the default. For kIgnored, the harmless values between '|', with Canal's own first.
  std::string_view value;
};

std::span<const Key> AllKeys();
const Key* FindKey(std::string_view name);
std::string_view NearestKey(std::string_view name);  // In spelling.

inline constexpr std::string_view kOutputPrefix = "millrace.output.";

// The parts of millrace.output.NAME.REST.
struct OutputKey {
  std::string_view name;
  std::string_view rest;
};

std::optional<OutputKey> SplitOutputKey(std::string_view key);

// Judges by the name alone, so that it also serves for environment variables.
bool NamesASecret(std::string_view name);

using Names = std::set<std::string, std::less<>>;

// Adds the names that the placeholders in `value` refer to.
void CollectPlaceholderNames(std::string_view value, Names& names);

// Returns warnings for keys that are unknown or have no effect, such as server keys in a file whose
// `scope` is kDestination. It accepts canal.instance.NAME.* for `destinations`, and keys that
// `placeholders` refer to. Throws kInvalid for a misspelt mask key.
std::vector<std::string> AuditKeys(const Properties& properties, Scope scope,
                                   const std::vector<std::string>& destinations,
                                   const Names& placeholders);

}  // namespace millrace::config
