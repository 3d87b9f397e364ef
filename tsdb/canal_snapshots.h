#pragma once

#include <vector>

#include "tsdb/canal_tables.h"
#include "tsdb/schema.h"

// WriteCanalSnapshots hands the schema back to Canal. It throws what the SqlDatabase throws.

namespace millrace::tsdb {

struct SchemaAtPlace {
  CanalPlace place;  // The place of a cursor.
  Schema schema;
};

// Writes to Canal's meta_snapshot table, creating it if need be, and replaces the rows that an
// earlier call wrote for the destination. Unknown tables are left out, and Canal fetches them live.
// `snapshots` must not be empty, and must end with that of the cursor that Canal starts from.
void WriteCanalSnapshots(SqlDatabase& database, const std::string& destination,
                         const std::vector<SchemaAtPlace>& snapshots);

}  // namespace millrace::tsdb
