#pragma once

#include <optional>

#include "server/config/settings.h"
#include "server/config/value_reader.h"

namespace millrace::config {

// Nothing unless canal.zkServers is set.
std::optional<ClusterSettings> ReadClusterSettings(ValueReader& reader,
                                                   const ServerSettings& server);

}  // namespace millrace::config
