#include "server/history/canal_export.h"

#include <algorithm>

#include "tsdb/canal_tables.h"

namespace millrace::history {

size_t ExportToCanal(const SchemaHistory& schemas, std::vector<Cursor> cursors) {
  // The oldest cursor comes last: Canal starts from it, and takes the last of the snapshots that
  // have the same time.
  std::ranges::sort(cursors, [](const Cursor& one, const Cursor& other) {
    return IsBefore(other.position.file, other.position.offset, one.position.file,
                    one.position.offset);
  });
  std::vector<tsdb::SchemaAtPlace> snapshots;
  for (const Cursor& cursor : cursors) {
    const Position& at = cursor.position;
    if (cursor.foreign() || at.timestamp == 0) continue;
    snapshots.push_back({{at.file, at.offset, at.server_id, at.timestamp},
                         schemas.Open(cursor.schema_version).schema()});
  }
  if (!snapshots.empty()) {
    tsdb::WriteCanalSnapshots(*schemas.shared_database(), schemas.name(), snapshots);
  }
  return snapshots.size();
}

}  // namespace millrace::history
