#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/config/settings.h"

namespace millrace::config {

// EffectiveValue shows people which value a key has, and where that came from.
struct EffectiveValue {
  std::string key;
  std::string value;   // Secrets are masked.
  std::string origin;  // "default", "environment", "command line" or "<file>:<line>".
};

template <typename Settings>
struct Loaded {
  Settings settings;
  std::vector<EffectiveValue> values;
  std::vector<std::string> warnings;
};

using Variables = std::map<std::string, std::string>;

Variables ProcessEnvironment();

// Configuration reads the settings in a Canal conf folder. It is immutable and cheap to copy, so
// any thread may call it. Every failure is kInvalid, and names the key, its origin and the cure.
class Configuration {
 public:
  // Reads canal.properties, once. `overrides` are the -Dkey=value arguments.
  Configuration(const std::filesystem::path& folder, Variables overrides, Variables environment);

  const Loaded<ServerSettings>& server() const;

  // The destinations that should run now, in order: those listed, and those that the scan finds.
  // With the scan on, a listed one that has no instance.properties is left out.
  std::vector<std::string> DestinationNames() const;
  std::filesystem::path InstanceFile(const std::string& destination) const;
  // Reads the destination's file afresh.
  Loaded<DestinationSettings> LoadDestination(const std::string& destination) const;

  // The settings of a destination that belongs to the admin API; see config/managed.h. With
  // `is_strict`, a bad output is refused. Otherwise it gets an obstacle, since what is wrong may be
  // only that this node lacks its secret.
  Loaded<DestinationSettings> LoadManaged(const std::string& destination,
                                          const Variables& definition, uint32_t revision,
                                          bool is_strict) const;
  // Only the name, the data folder and the history, of a destination that may have no definition.
  // With `uses_file`, an instance file counts if there is one.
  DestinationSettings LoadStorage(const std::string& destination, bool uses_file) const;
  // Where a single node keeps those definitions.
  std::filesystem::path ManagedFolder() const;

 private:
  Loaded<DestinationSettings> LoadManaged(const std::string& destination,
                                          const Variables& definition, uint32_t revision,
                                          bool is_strict, const Variables* inherited) const;

  struct State;
  std::shared_ptr<const State> state_;
};

// Reads mysql://user[:password]@host[:port][?ssl-mode=MODE&ssl-ca=FILE], with percent escapes.
// The mode defaults to PREFERRED, or to VERIFY_CA if a CA is given. Errors never repeat the URL.
MysqlSettings ParseSourceUrl(std::string_view url);

// The password in a file's text: its one line that is not blank, without a byte order mark.
std::string PasswordIn(const std::string& text, const std::string& origin);

}  // namespace millrace::config
