#pragma once

#include <optional>
#include <string>

#include "proto/cursor.h"
#include "server/source/source.h"
#include "tsdb/history_store.h"

namespace millrace::source {

// Stores the definitions at a boundary, or at the present, as a first checkpoint of the history,
// and returns the cursor that starts there.
Cursor EstablishCursor(Source& source, const std::optional<Position>& boundary,
                       tsdb::HistoryStore& store, const std::string& destination);

}  // namespace millrace::source
