#pragma once

#include "server/apply/rows/row_statements.h"

// MariaDB's system-versioned tables. The binlog shows how their rows are stored: an update is also
// the insert of the old version, and a delete is an update of the period's end. No statement can
// change a period, so each runs with the session's clock at the source's time, and the target
// makes the same history by itself.

namespace millrace::apply {

void QueueVersionedChange(RowStatements& statements, bool overwrites);
// Removes all rows and their history.
void QueueVersionedClear(StatementQueue& queue, const TargetTable& table);
// The time at which an update of the table was made.
std::string TimeOfUpdate(const BoundRow& row);
// Queues a statement that runs at such a time.
void QueueAt(StatementQueue& queue, std::string_view time, std::string_view statement);
// A condition that tells the after image from the row's other versions, FOR SYSTEM_TIME ALL.
std::string VersionAfter(RowStatements& statements);

// Takes the changes of history rows that need no statement of their own. It must see each change of
// a transaction's versioned tables, in order.
class HistoryChanges {
 public:
  // `queue` must outlive it.
  explicit HistoryChanges(StatementQueue& queue) : queue_(queue) {}

  // False if the change is still to be written.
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
