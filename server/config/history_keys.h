#pragma once

#include <filesystem>

#include "server/config/settings.h"
#include "server/config/value_reader.h"

namespace millrace::config {

// Reads canal.instance.tsdb.*. `folder` is the conf folder, `data_folder` the destination's own.
HistorySettings ReadHistorySettings(ValueReader& reader, const std::filesystem::path& folder,
                                    const std::filesystem::path& data_folder);

}  // namespace millrace::config
