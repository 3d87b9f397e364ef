#pragma once

#include <map>

#include "server/apply/rows/row_statements.h"

namespace millrace::apply {

// Whether the row has the source's values for some of TargetTable::checked_columns.
bool HasCheckedValues(const BoundRow& row);

// Compares what the target has computed for stored generated columns with the source's values, for
// many rows in one statement.
class GeneratedChecks {
 public:
  // `queue` must outlive it.
  explicit GeneratedChecks(StatementQueue& queue) : queue_(queue) {}

  // For each row in its order. One that is large has to be checked in another way.
  void Note(const BoundRow& row);
  bool is_full() const { return bytes_ > queue_.batch_bytes(); }
  void Flush();  // All noted rows must be in the queue by now.

 private:
  StatementQueue& queue_;
  // By the quoted table and the condition for a key: the condition for that row's latest values.
  std::map<std::string, std::map<std::string, std::string>> expected_;
  size_t bytes_ = 0;
};

}  // namespace millrace::apply
