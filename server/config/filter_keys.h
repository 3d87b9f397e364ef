#pragma once

#include "server/config/filter_settings.h"
#include "server/config/value_reader.h"

namespace millrace::config {

// Reads the keys that choose tables, columns, events and masks.
FilterSettings ReadFilter(ValueReader& reader);

}  // namespace millrace::config
