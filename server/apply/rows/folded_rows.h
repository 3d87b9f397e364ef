#pragma once

#include <map>

#include "server/apply/rows/row_statements.h"

namespace millrace::apply {

// Reduces the changes of plain tables to each row's last state, and writes that with at most three
// statements for a table.
class FoldedRows {
 public:
  // `queue` must outlive it.
  explicit FoldedRows(StatementQueue& queue) : queue_(queue) {}

  // False if the row has to be written as it is, after a Flush of its table.
  bool Add(const BoundRow& row);
  void Flush(const TargetTable& table);
  void Flush();

 private:
  // What a run of changes has made of one key.
  struct Outcome {
    bool deletes = false;  // The row that was there before.
    bool inserts = false;
    std::string values;  // Of the row as it is at the end; empty if there is none.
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
