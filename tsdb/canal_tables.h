#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tsdb/schema.h"
#include "tsdb/sql_database.h"

// This header reads the schema history in Canal's own tables, and hands a schema back to Canal.

namespace millrace::tsdb {

// CanalPlace is the binlog event that a row of Canal's meta_snapshot or meta_history names.
struct CanalPlace {
  std::string file;
  uint64_t offset = 0;
  int64_t server_id = 0;
  int64_t time = 0;  // In seconds; negative for the first snapshot.
};

struct CanalStatement {
  CanalPlace place;
  std::string database;
  std::string sql;
};

struct CanalSnapshot {
  int64_t id = 0;
  CanalPlace place;
  int64_t taken_at = 0;
};

// CanalTables reads a destination's rows in Canal's own TSDB tables, as they were when this object
// was made. The import of Canal's history owns it, on one thread. It throws what the database
// throws, and kCorrupt for a damaged snapshot.
class CanalTables {
 public:
  CanalTables(SqlDatabase& database, const std::string& destination);

  // Oldest first; empty if Canal has no tables here.
  const std::vector<CanalSnapshot>& snapshots() const { return snapshots_; }
  // The snapshot's CREATE TABLE statements, then all DDL that was recorded after it.
  std::vector<CanalStatement> StatementsFrom(const CanalSnapshot& snapshot) const;

 private:
  SqlDatabase& database_;
  std::string of_destination_;
  std::vector<CanalSnapshot> snapshots_;
  int64_t last_history_id_ = 0;
};

struct SchemaAtPlace {
  CanalPlace place;  // The place of a cursor.
  Schema schema;
};

// Writes to Canal's meta_snapshot table, creating it if need be, and replaces the rows that an
// earlier call wrote for the destination. Unknown tables are left out, and Canal fetches them live.
// `snapshots` must not be empty, and must end with that of the cursor that Canal starts from.
// It throws what the database throws.
void WriteCanalSnapshots(SqlDatabase& database, const std::string& destination,
                         const std::vector<SchemaAtPlace>& snapshots);

}  // namespace millrace::tsdb
