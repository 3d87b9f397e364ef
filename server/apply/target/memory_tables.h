#pragma once

#include <atomic>

#include "base/mutex.h"
#include "server/apply/target/catalog.h"

namespace millrace::apply {

// The marker table of the applier with this record.
inline tsdb::TableName RestartMarkerOf(std::string_view record) {
  return HashedTableName("memory_", record);
}

// MemoryTables notices that a restart of the target has emptied its MEMORY tables, and asks the
// server for their rows again. It watches a marker, a MEMORY table of its own with one row. The
// Applier owns it, and any thread may call it. It fails as a TargetSession does.
class MemoryTables {
 public:
  // The references must outlive it.
  MemoryTables(const config::MysqlSettings& target, Catalog& catalog)
      : catalog_(catalog), session_(target) {}

  void Open(std::string_view record);          // At each connection to the server.
  void NoteDdl(const tsdb::TableName& table);  // After DDL on that table.
  void CheckForRestart();

  Refill refill() const;
  void FinishRefill(std::string_view id);
  // Until FinishRefill, the MEMORY tables may lack any row.
  bool are_refilling() const { return are_refilling_; }

 private:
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
