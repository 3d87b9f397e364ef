#pragma once

#include <atomic>

#include "base/mutex.h"
#include "server/apply/target/catalog.h"

namespace millrace::apply {

// The table that MemoryTables keeps for the applier with this record.
inline tsdb::TableName RestartMarkerOf(std::string_view record) {
  return HashedTableName("memory_", record);
}

// A restart of the target empties its MEMORY tables. So a copy that has some also keeps a MEMORY
// table of its own with one row, and asks the server for their rows when that one is gone. Any
// thread may call.
class MemoryTables {
 public:
  // The references must outlive it.
  MemoryTables(const config::MysqlSettings& target, Catalog& catalog)
      : catalog_(catalog), session_(target) {}

  void Open(std::string_view record);          // At each connection to the server.
  void NoteDdl(const tsdb::TableName& table);  // After a statement that has shaped it.
  void CheckForRestart();

  Refill refill() const;
  void FinishRefill(std::string_view id);
  // Until then, these tables may lack any row.
  bool are_refilling() const { return are_refilling_; }

 private:
  // These are for the holder of `session_mutex_`.
  std::vector<QualifiedName> List(mysql::SqlConnection& sql, const std::string& condition);
  void CreateMarker(mysql::SqlConnection& sql) REQUIRES(session_mutex_);
  void Request(std::vector<QualifiedName> tables);

  Catalog& catalog_;
  Mutex session_mutex_ ACQUIRED_BEFORE(refill_mutex_);
  TargetSession session_ GUARDED_BY(session_mutex_);
  tsdb::TableName marker_ GUARDED_BY(session_mutex_);
  bool has_marker_ GUARDED_BY(session_mutex_) = false;
  mutable Mutex refill_mutex_;
  Refill refill_ GUARDED_BY(refill_mutex_);
  std::atomic<bool> are_refilling_ = false;
};

}  // namespace millrace::apply
