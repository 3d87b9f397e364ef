#pragma once

#include "server/apply/rows/row_statements.h"

// These functions write to MariaDB's system-versioned tables. The binlog shows how rows are stored:
// an update also inserts the old version, and a delete updates the period's end. No statement can
// change a period, so each runs with the session's clock at the source's time, and the target makes
// the same history by itself. They throw kRefused for a change that cannot be repeated that way.

namespace millrace::apply {

void QueueVersionedChange(RowStatements& statements, bool overwrites);
// Removes all rows and their history.
void QueueVersionedClear(StatementQueue& queue, const TargetTable& table);
// The source's time of an update, read from the row's period.
std::string TimeOfUpdate(const BoundRow& row);
// Queues a statement that runs with the session's clock at `time`.
void QueueAt(StatementQueue& queue, std::string_view time, std::string_view statement);
// A condition that tells the after image from the row's other versions, FOR SYSTEM_TIME ALL.
std::string VersionAfter(RowStatements& statements);

// HistoryChanges absorbs the changes of history rows that need no statement of their own. It must
// see every change of a transaction's versioned tables, in order. A RowWriter owns it, on one
// worker.
class HistoryChanges {
 public:
  // `queue` must outlive it.
  explicit HistoryChanges(StatementQueue& queue) : queue_(queue) {}

  // Returns false if the caller must still write the change.
  bool Take(const BoundRow& row, bool overwrites);
  void Flush();

 private:
  // A run of deletes, which a DELETE HISTORY has logged.
  struct Purge {
    std::shared_ptr<const TargetTable> table;
    std::string latest_end;
    RowStatements::Rows rows;
  };

  StatementQueue& queue_;
  Purge purge_;
  std::string made_version_;  // Names the history row that the last update has made.
};

}  // namespace millrace::apply
