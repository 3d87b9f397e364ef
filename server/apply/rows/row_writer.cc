#include "server/apply/rows/row_writer.h"

#include <utility>

namespace millrace::apply {

// A snapshot's rows for the table that was just cleared have nothing to overwrite.
bool RowWriter::Overwrites(const BoundRow& row) const {
  return MayBeOutdated(row) && (row.role != SnapshotRole::kLoaded || cleared_ != row.table->name);
}

void RowWriter::Write(const BoundRow& row) try {
  WriteRow(row);
  if (mode_ != Mode::kBulk) return;
  generated_.Note(row);
  if (generated_.is_full()) Flush();
} catch (const mysql::ServerError& error) {
  throw TargetError(mode_ == Mode::kBulk ? "the target" : "the target refuses " + row.Describe(),
                    error);
} catch (const RowRefused& refusal) {
  if (mode_ == Mode::kBulk) throw;
  throw RowRefused(fmt::format("cannot apply {}: ", row.Describe()), refusal.reason);
} catch (const Error& error) {
  if (mode_ == Mode::kBulk) throw;
  Fail(error.type(), "cannot apply {}: {}", row.Describe(), error.what());
}

void RowWriter::WriteRow(const BoundRow& row) {
  const TargetTable& table = *row.table;
  const bool overwrites = Overwrites(row);
  if (row.role == SnapshotRole::kLoaded && overwrites && table.locator.empty() &&
      !table.is_sequence)
    Fail(ErrorKind::kRefused, "the target's table lacks the source's key; add it");
  update_time_.reset();
  if (table.period && row.operation() == Operation::kUpdate) update_time_ = TimeOfUpdate(row);
  RowNeeds needs = RowNeeds::Of(row);
  needs.read_back |= HasCheckedValues(row) && (mode_ != Mode::kBulk || IsLarge(row, queue_));
  if (mode_ == Mode::kBulk && !needs.leniency && !needs.read_back && row.session_columns.empty() &&
      !table.period && !table.is_sequence && !IsLarge(row, queue_)) {
    if (!MayBeOutdated(row)) {
      EndBatch();
      if (folded_.Add(row)) return;
    } else if (!table.lacks_replace &&
               (row.operation() == Operation::kInsert ||
                (row.operation() == Operation::kUpdate && KeepsKey(row) && IsWhole(row)))) {
      folded_.Flush(table);
      return AddToBatch(row);
    }
  }
  EndBatch();
  folded_.Flush(table);
  if (table.period && history_.Take(row, overwrites)) return;
  if (row.operation() == Operation::kDelete && !overwrites) RequireUnambiguousDelete(row);
  if (mode_ == Mode::kBulk) return checked_.Queue(row, needs, overwrites);
  queue_.Send();  // Earlier statements must not be part of this row's retries.
  if (row.follows_delete && row.operation() == Operation::kDelete && table.has_foreign_keys)
    return DeleteAfterCascade(row, needs, overwrites);
  checked_.Write(row, needs, overwrites);
}

// MariaDB's DELETE cannot pick a row by a stored value that depends on the session.
void RowWriter::RequireUnambiguousDelete(const BoundRow& row) {
  if (!row.table->is_mariadb || IsFoundByKey(row)) return;
  for (const size_t index : row.session_columns) {
    const TargetColumn& column = row.table->columns[index];
    if (column.is_virtual) continue;
    if (CountBefore(row, fmt::format("DISTINCT QUOTE(CAST({} AS BINARY))", column.quoted)) > 1) {
      throw RowRefused(fmt::format(
          "the target has rows that differ only in the generated column {}, and MariaDB cannot "
          "delete a chosen one of them; load the table with `millrace snapshot`",
          column.name));
    }
  }
}

// A multi-table DELETE logs a row as it has read it, although its own cascade may have deleted or
// changed that row since.
void RowWriter::DeleteAfterCascade(const BoundRow& row, RowNeeds needs, bool overwrites) {
  const TargetTable& table = *row.table;
  const bool may_have_changed = table.locator.empty() && !table.nulled_keys.empty();
  if (may_have_changed && CountBefore(row) == 0) {
    const client::Column null{.is_null = true};
    for (const std::vector<TargetKey::Part>& key : table.nulled_keys) {
      BoundRow changed = row;
      for (const TargetKey::Part& part : key) changed.before[part.column] = &null;
      if (CountBefore(changed) > 0) return checked_.Write(changed, needs, overwrites);
    }
  }
  checked_.Write(row, needs, overwrites || (table.is_deleted_by_cascade && !may_have_changed));
}

void RowWriter::Write(std::string_view statement) {
  EndBatch();
  update_time_ ? QueueAt(queue_, *update_time_, statement) : queue_.Add(statement);
}

void RowWriter::Clear(const TargetTable& table) {
  Flush();
  if (table.period) {
    QueueVersionedClear(queue_, table);
  } else if (table.is_transactional || HasRows(queue_.sql(), table.name)) {
    queue_.Add("DELETE FROM " + table.quoted);  // ARCHIVE refuses it, even when it is empty.
  }
  cleared_ = table.name;
}

void RowWriter::AddToBatch(const BoundRow& row) {
  std::vector<size_t> columns = WrittenColumns(row);
  const std::string tuple = TupleOf(*row.table, row.after, columns);
  const bool overwrites = Overwrites(row);
  if (batch_.table == row.table && batch_.columns == columns && batch_.overwrites == overwrites &&
      batch_.statement.size() + tuple.size() < queue_.batch_bytes()) {
    batch_.statement.append(",").append(tuple);
    return;
  }
  EndBatch();
  std::string statement = fmt::format("{} INTO {} {} VALUES {}", overwrites ? "REPLACE" : "INSERT",
                                      row.table->quoted, NameList(*row.table, columns), tuple);
  batch_ = {row.table, std::move(columns), overwrites, std::move(statement)};
}

void RowWriter::EndBatch() {
  if (batch_.table) queue_.Add(std::exchange(batch_, {}).statement);
}

void RowWriter::Flush() {
  EndBatch();
  folded_.Flush();
  history_.Flush();
  generated_.Flush();
  queue_.Send();
}

std::vector<SqlRow> RowWriter::Read(const std::string& query) {
  Flush();
  return queue_.sql().Query(query);
}

uint64_t RowWriter::CountBefore(const BoundRow& row, std::string_view counted) {
  queue_.Add(fmt::format("SET @count = (SELECT COUNT({}) FROM {} WHERE {})", counted,
                         row.table->quoted, RowStatements(queue_, row).Before()));
  queue_.DropUploads();
  return std::stoull(Read("SELECT @count").at(0).at(0));
}

}  // namespace millrace::apply
