#pragma once

#include <filesystem>
#include <string>

#include "server/config/settings.h"
#include "server/config/value_reader.h"

namespace millrace::config {

// All settings but `lazy`, which is a server key. Reads the password file and the key stores.
// `folder` is the conf folder.
DestinationSettings ReadDestinationSettings(ValueReader& reader, const std::string& name,
                                            const std::filesystem::path& folder, bool in_cluster);

}  // namespace millrace::config
