#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/config/settings.h"
#include "server/config/value_reader.h"

namespace millrace::config {

// All of these take a reader of server keys.

ServerSettings ReadServerSettings(ValueReader& reader, const std::filesystem::path& folder);

// The destinations that canal.destinations or canal.destinations.expr names, each once.
std::vector<std::string> ReadListedDestinations(ValueReader& reader);

// Checks the keys canal.instance.<destination>.*, and returns whether it is lazy.
bool ReadLaziness(ValueReader& reader, const std::string& destination);

// Throws kInvalid unless `name` can be the name of one folder.
void CheckDestinationName(std::string_view name);

}  // namespace millrace::config
