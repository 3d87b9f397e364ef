#pragma once

#include "server/config/value_reader.h"
#include "server/filter/filter_settings.h"

namespace millrace::config {

// Reads a list of names or patterns, and refuses typing that would silently make one match nothing.
Value ReadNameList(ValueReader& reader, const std::string& key);

// Reads the keys that choose tables, columns, events and masks.
filter::FilterSettings ReadFilter(ValueReader& reader);

}  // namespace millrace::config
