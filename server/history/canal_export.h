#pragma once

#include <vector>

#include "proto/cursor.h"
#include "server/history/archive.h"

namespace millrace::history {

// Writes the definitions at each cursor into Canal's meta_snapshot, in the shared store's database,
// where Canal finds them when it starts from that cursor. Returns how many it wrote; a cursor that
// has no time, or is still Canal's, gets none.
size_t ExportToCanal(const Archive& archive, std::vector<Cursor> cursors);

}  // namespace millrace::history
