#pragma once

#include "server/apply/rows/checked_writer.h"
#include "server/apply/rows/folded_rows.h"
#include "server/apply/rows/generated_checks.h"
#include "server/apply/rows/versioned_rows.h"

namespace millrace::apply {

// RowWriter writes rows to the target, each in the cheapest way that is exact. One worker creates
// it for one transaction, which must be open on the connection unless the tables have none. A row
// that does not fit throws kRefused. Use it inside TargetSession::Use, which converts MySQL's
// errors.
class RowWriter {
 public:
  enum class Mode {
    kBulk,      // In few statements and round trips. A failure does not tell which row it was.
    kRowByRow,  // A failure names the row. Some rows of a non-strict source need this mode.
  };

  // `sql` and `zones` must outlive it. `packet_bytes` is the connection's max_allowed_packet.
  RowWriter(mysql::SqlConnection& sql, size_t packet_bytes, TimeZones& zones, Mode mode)
      : mode_(mode), queue_(sql, packet_bytes), checked_(queue_, zones) {}

  // After RowRefused in kRowByRow, it can go on without that row.
  void Write(const BoundRow& row);
  void Write(std::string_view statement);  // It runs after the rows written so far.
  // Deletes all rows. The snapshot's rows that follow are plain inserts, so they need no key.
  void Clear(const TargetTable& table);
  void Flush();

  // These read the target. Read and CountBefore flush all earlier writes first.
  std::vector<SqlRow> Read(const std::string& query);
  // COUNT(`counted`) over the rows that its before image finds.
  uint64_t CountBefore(const BoundRow& row, std::string_view counted = "*");
  bool Holds(const BoundRow& row) { return checked_.Holds(row); }

 private:
  // A Batch is one INSERT or REPLACE of whole rows, for a table that is being loaded.
  struct Batch {
    std::shared_ptr<const TargetTable> table;
    std::vector<size_t> columns;
    bool overwrites = false;
    std::string statement;
  };

  bool Overwrites(const BoundRow& row) const;
  void WriteRow(const BoundRow& row);
  void RequireUnambiguousDelete(const BoundRow& row);
  void DeleteAfterCascade(const BoundRow& row, RowNeeds needs, bool overwrites);
  void AddToBatch(const BoundRow& row);
  void EndBatch();

  const Mode mode_;
  StatementQueue queue_;
  FoldedRows folded_{queue_};
  HistoryChanges history_{queue_};
  CheckedWriter checked_;
  GeneratedChecks generated_{queue_};
  Batch batch_;
  std::optional<tsdb::TableName> cleared_;
  // The time of the last row's update, if it is versioned. Its cascades run at that same time.
  std::optional<std::string> update_time_;
};

}  // namespace millrace::apply
