#pragma once

#include <map>

#include "server/apply/rows/row_statements.h"

namespace millrace::apply {

// Whether the row has the source's values for some of TargetTable::checked_columns.
bool HasCheckedValues(const BoundRow& row);

// GeneratedChecks compares the stored generated values that the target computed with the source's,
// for many rows in one statement. A RowWriter owns it, on one worker. The queue reports
// differences.
class GeneratedChecks {
 public:
  // `queue` must outlive it.
  explicit GeneratedChecks(StatementQueue& queue) : queue_(queue) {}

  // Call it for each row, in order. It skips a large row, which the caller must check.
  void Note(const BoundRow& row);
  bool is_full() const { return bytes_ > queue_.batch_bytes(); }
  void Flush();  // All noted rows must be in the queue by now.

 private:
  StatementQueue& queue_;
  // Quoted table -> condition for a row's key -> condition for that row's latest values.
  std::map<std::string, std::map<std::string, std::string>> expected_;
  size_t bytes_ = 0;
};

}  // namespace millrace::apply
