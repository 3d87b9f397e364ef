#pragma once

#include <vector>

#include "proto/cursor.h"
#include "server/history/schema_history.h"

namespace millrace::history {

// Writes the definitions at each cursor into Canal's meta_snapshot, in the shared store's database,
// where Canal finds them when it starts from that cursor. Returns how many cursors Canal can now
// start from; one that has no time, or is still Canal's, does not count.
size_t ExportToCanal(const SchemaHistory& schemas, std::vector<Cursor> cursors);

}  // namespace millrace::history
