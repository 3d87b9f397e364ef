#pragma once

#include <vector>

#include "tsdb/canal_tables.h"
#include "tsdb/schema.h"

namespace millrace::tsdb {

struct SchemaAtPlace {
  CanalPlace place;  // A cursor's.
  Schema schema;
};

// Puts them in Canal's meta_snapshot, which is created if need be, in place of those that an
// earlier call wrote for the destination. Unknown tables are left out; Canal fetches them live.
// There must be one at least, and the last must be that of the cursor that Canal starts from.
void WriteCanalSnapshots(SqlDatabase& database, const std::string& destination,
                         const std::vector<SchemaAtPlace>& snapshots);

}  // namespace millrace::tsdb
