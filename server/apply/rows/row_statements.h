#pragma once

#include <map>

#include "server/apply/rows/binder.h"
#include "server/apply/rows/statement_queue.h"

namespace millrace::apply {

// Those that an insert of the after image names.
std::vector<size_t> WrittenColumns(const BoundRow& row);
std::string NameList(const TargetTable& table, const std::vector<size_t>& columns);
// The literals of an image of a row that is not large, in parentheses.
std::string TupleOf(const TargetTable& table, const Image& image,
                    const std::vector<size_t>& columns, const Quoter& quote);
// Whether a statement with its values might not fit into a packet.
bool IsLarge(const BoundRow& row, const StatementQueue& queue);

// How the session is set up in which a row's statements run.
struct RowSession {
  bool is_in_zone = false;       // Otherwise in UTC.
  bool counts_warnings = false;  // It is not strict, so only the lax values may raise any.
  bool writes_all = false;       // An update also writes the values that stay.
};

// Builds and queues the statements for one row. Call DropUploads on the queue after the last.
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
  // Conditions on one column: as a key compares, and for that very value.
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
  const TargetTable& table_;
  const RowSession session_;
  const bool is_large_;
  std::map<const client::Column*, std::string> uploaded_;
};

// SQL for the seconds since 1970 of a TIMESTAMP's text, in any time zone.
std::string SecondsOf(const client::Column& timestamp, const Quoter& quote);

// Whether a snapshot has yet to bring the row, so that the target may lack it or have it outdated.
inline bool MayBeOutdated(const BoundRow& row) { return row.role >= SnapshotRole::kUnfinished; }
// Whether the after image can stand for the row.
bool IsWhole(const BoundRow& row);
// Whether the before image has the target's key.
bool IsFoundByKey(const BoundRow& row);
// Whether an update leaves the row with the key that finds it.
bool KeepsKey(const BoundRow& row);

// Queues a row's change. With `overwrites`, it takes the place of whatever has its keys, and bears
// a missing row.
void QueueChange(RowStatements& statements, bool overwrites);

}  // namespace millrace::apply
