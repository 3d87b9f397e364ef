#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tsdb/sql_database.h"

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

}  // namespace millrace::tsdb
