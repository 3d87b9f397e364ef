#pragma once

#include <map>

#include "server/apply/rows/binder.h"
#include "server/apply/rows/statement_queue.h"

namespace millrace::apply {

// The columns that an insert of the after image names.
std::vector<size_t> WrittenColumns(const BoundRow& row);
std::string NameList(const TargetTable& table, const std::vector<size_t>& columns);
// The image's literals, in parentheses. It is only for rows that are not large.
std::string TupleOf(const TargetTable& table, const Image& image,
                    const std::vector<size_t>& columns);
// Whether a statement with its values might not fit into a packet.
bool IsLarge(const BoundRow& row, const StatementQueue& queue);

// RowSession describes the session in which a row's statements run.
struct RowSession {
  bool is_in_zone = false;       // Otherwise in UTC.
  bool counts_warnings = false;  // The session is not strict, so unexpected warnings are errors.
  bool writes_all = false;       // An update also writes the unchanged values.
};

// RowStatements builds and queues the statements for one row. It is a short-lived local, and throws
// as LiteralOf and the queue do. Call DropUploads on the queue after the last statement.
class RowStatements {
 public:
  using Rows = std::optional<uint64_t>;  // How many the statement must find.

  // The references must outlive it.
  RowStatements(StatementQueue& queue, const BoundRow& row, RowSession session = {});

  // `verb` is INSERT or REPLACE. With a `condition`, it writes only if that holds.
  void Insert(std::string_view verb, Rows rows, const std::vector<size_t>& further_columns = {},
              std::string_view condition = {});
  void Update(const std::string& where, Rows rows);
  void Delete(const std::string& where, Rows rows);

  // A condition for the row of the before image: its key, or else all of its values.
  std::string Before();
  // A condition for the row's key after the change. Empty if the images do not give one.
  std::string KeyAfter();
  std::string Literal(const client::Column& value, size_t column);
  // Conditions on one column: Equal compares as a key does, and Exactly needs the identical value.
  std::string Equal(const client::Column& value, size_t column);
  std::string Exactly(const client::Column& value, size_t column);

  const BoundRow& row() const { return row_; }
  StatementQueue& queue() const { return queue_; }

 private:
  std::string UploadedLiteral(const client::Column& value, const TargetColumn& column);
  Quoter UploadingQuoter(const TargetColumn& column);
  std::optional<size_t> Warnings(size_t count) const;

  StatementQueue& queue_;
  const BoundRow& row_;
  const TargetTable& table_ = *row_.table;
  const RowSession session_;
  const bool is_large_ = IsLarge(row_, queue_);
  std::map<const client::Column*, std::string> uploaded_;
};

// SQL for the seconds since 1970 of a TIMESTAMP's text, in any time zone.
std::string SecondsOf(const client::Column& timestamp);

// Whether the row's table is still being loaded, so that the target's row may be missing or stale.
inline bool MayBeOutdated(const BoundRow& row) { return row.role >= SnapshotRole::kUnfinished; }
// Whether the after image has every column that is not generated.
bool IsWhole(const BoundRow& row);
// Whether the before image has the target's key.
bool IsFoundByKey(const BoundRow& row);
// Whether the table has a locator, and the update does not change it.
bool KeepsKey(const BoundRow& row);

// Queues a row's change. With `overwrites`, it replaces any row that has one of its keys, and
// tolerates a missing row.
void QueueChange(RowStatements& statements, bool overwrites);

}  // namespace millrace::apply
