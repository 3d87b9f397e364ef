#pragma once

#include "server/config/filter_settings.h"
#include "server/config/value_reader.h"

namespace millrace::config {

// Reads a list of names or patterns, and refuses typing that would silently make one match nothing.
Value ReadNameList(ValueReader& reader, const std::string& key);

// Reads the keys that choose tables, columns, events and masks.
FilterSettings ReadFilter(ValueReader& reader);

}  // namespace millrace::config
