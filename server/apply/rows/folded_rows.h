#pragma once

#include <map>

#include "server/apply/rows/row_statements.h"

namespace millrace::apply {

// FoldedRows reduces the changes of plain tables to each row's last state, and writes those with at
// most three statements per table. A RowWriter owns it, on one worker. It throws kRefused if the
// changes of one key contradict each other.
class FoldedRows {
 public:
  // `queue` must outlive it.
  explicit FoldedRows(StatementQueue& queue) : queue_(queue) {}

  // Returns false if the row cannot be folded. Flush its table before you write that row.
  bool Add(const BoundRow& row);
  void Flush(const TargetTable& table);
  void Flush();

 private:
  // The net effect of a run of changes on one key.
  struct Outcome {
    bool deletes = false;  // It deletes the row that existed before the run.
    bool inserts = false;
    std::string values;  // The row's final values; empty if it ends up deleted.
  };
  struct Folded {
    std::shared_ptr<const TargetTable> table;
    std::vector<size_t> columns;
    std::map<std::string, Outcome> by_key;
  };

  void Unfold(Folded& folded);

  StatementQueue& queue_;
  std::map<const TargetTable*, Folded> folded_;
  size_t bytes_ = 0;
};

}  // namespace millrace::apply
