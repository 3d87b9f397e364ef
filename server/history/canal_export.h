#pragma once

#include <vector>

#include "proto/cursor.h"
#include "server/history/schema_history.h"

namespace millrace::history {

// ExportToCanal writes the definitions at each cursor into Canal's meta_snapshot table in the
// shared store, where Canal finds them when it starts from that cursor. It skips cursors that have
// no time or are still Canal's, and returns how many it wrote. It throws what the store throws.
size_t ExportToCanal(const SchemaHistory& schemas, std::vector<Cursor> cursors);

}  // namespace millrace::history
