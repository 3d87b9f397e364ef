#pragma once

#include "server/config/mq_settings.h"
#include "server/config/value_reader.h"

namespace millrace::config {

// Takes a reader of destination keys. `mode` is not kTcp.
MqSettings ReadMqSettings(ValueReader& reader, ServerMode mode,
                          const std::filesystem::path& folder);

}  // namespace millrace::config
