#include "server/apply/rows/versioned_rows.h"

#include <utility>

#include "base/error.h"

namespace millrace::apply {
namespace {

// A row that is deleted at a time before its start leaves no history.
constexpr std::string_view kBeforeAllRows = "SET timestamp = 0.5";
constexpr std::string_view kNow = "SET timestamp = DEFAULT";

struct Version {
  const client::Column& start;
  const client::Column& end;

  // A current row ends at the largest TIMESTAMP, which MariaDB 11.5 has raised.
  bool is_current() const {
    return end.text == "2038-01-19 03:14:07.999999" || end.text == "2106-02-07 06:28:15.999999";
  }
};

Version VersionIn(const Image& image, const TargetTable& table) {
  const auto [start, end] = *table.period;
  if (image[start] == nullptr || image[end] == nullptr ||
      table.columns[start].family != TypeFamily::kTimestamp) {
    Fail(ErrorKind::kRefused,
         "the target's table is system-versioned, and the row has no times for {} and {}; version "
         "both tables by time or neither, and keep binlog_row_image at FULL",
         table.columns[start].name, table.columns[end].name);
  }
  return {*image[start], *image[end]};
}

void SetClock(StatementQueue& queue, const client::Column& time) {
  queue.Add("SET timestamp = " + SecondsOf(time));
}

void RemoveRowsWithItsKeys(RowStatements& statements) {
  const BoundRow& row = statements.row();
  for (size_t key = 0; key < row.table->unique_keys; ++key) {
    std::vector<std::string> conditions;
    for (const TargetKey::Part& part : row.table->keys[key].parts) {
      const client::Column* value = row.after[part.column];
      conditions.push_back(
          value == nullptr || value->is_null ? "FALSE" : statements.Equal(*value, part.column));
    }
    statements.Delete(Join(conditions, " AND "), std::nullopt);
  }
}

void InsertHistory(RowStatements& statements, const Version& version, bool unless_there) {
  const TargetTable& table = *statements.row().table;
  StatementQueue& queue = statements.queue();
  std::string condition;
  const std::string key = statements.KeyAfter();
  if (unless_there && !key.empty()) {
    queue.Add(fmt::format(
        "SET @absent = NOT EXISTS (SELECT 1 FROM {} FOR SYSTEM_TIME ALL WHERE {} AND {})",
        table.quoted, key, statements.Equal(version.end, table.period->end)));
    condition = "@absent";
  }
  if (version.start.text == version.end.text) {  // An insert refuses an empty period.
    SetClock(queue, version.start);
    statements.Insert("INSERT", std::nullopt, {}, condition);
    std::vector<std::string> same = {statements.Exactly(version.start, table.period->start)};
    for (const size_t column : WrittenColumns(statements.row()))
      same.push_back(statements.Exactly(*statements.row().after[column], column));
    if (!condition.empty()) same.push_back(condition);
    return statements.Delete(Join(same, " AND "), std::nullopt);
  }
  queue.Add("SET system_versioning_insert_history = 1");
  statements.Insert("INSERT", std::nullopt, {table.period->start, table.period->end}, condition);
  queue.Add("SET system_versioning_insert_history = 0");
}

// Writes the after image as the row is stored.
void InsertVersion(RowStatements& statements, bool overwrites) {
  const Version version = VersionIn(statements.row().after, *statements.row().table);
  if (!version.is_current()) return InsertHistory(statements, version, overwrites);
  if (overwrites) {
    statements.queue().Add(kBeforeAllRows);
    RemoveRowsWithItsKeys(statements);
  }
  SetClock(statements.queue(), version.start);
  statements.Insert("INSERT", 1);
}

std::string VersionName(const TargetTable& table, const client::Column& start,
                        const client::Column& end) {
  return fmt::format("{} {} {}", table.quoted, start.text, end.text);
}

}  // namespace

void QueueVersionedChange(RowStatements& statements, bool overwrites) {
  const BoundRow& row = statements.row();
  StatementQueue& queue = statements.queue();
  if (row.operation() == Operation::kInsert) {
    InsertVersion(statements, overwrites);
  } else if (!VersionIn(row.before, *row.table).is_current()) {
    Fail(ErrorKind::kRefused,
         "no statement can update a row of the history; load the table with `millrace snapshot`");
  } else if (row.operation() == Operation::kDelete || overwrites) {
    queue.Add(kBeforeAllRows);
    statements.Delete(statements.Before(), overwrites ? std::nullopt : RowStatements::Rows(1));
    if (row.operation() == Operation::kUpdate) InsertVersion(statements, overwrites);
  } else if (const Version after = VersionIn(row.after, *row.table); after.is_current()) {
    SetClock(queue, after.start);
    statements.Update(statements.Before(), 1);
  } else {
    SetClock(queue, after.end);
    statements.Delete(statements.Before(), 1);
  }
  queue.Add(kNow);
}

void QueueVersionedClear(StatementQueue& queue, const TargetTable& table) {
  queue.Add(kBeforeAllRows);
  queue.Add("DELETE FROM " + table.quoted);
  queue.Add(kNow);
  queue.Add("DELETE HISTORY FROM " + table.quoted);
}

std::string TimeOfUpdate(const BoundRow& row) {
  const Version after = VersionIn(row.after, *row.table);
  return std::string(after.is_current() ? after.start.text : after.end.text);
}

void QueueAt(StatementQueue& queue, std::string_view time, std::string_view statement) {
  SetClock(queue, {.text = time});
  queue.Add(statement);
  queue.Add(kNow);
}

std::string VersionAfter(RowStatements& statements) {
  const TargetTable& table = *statements.row().table;
  const Version version = VersionIn(statements.row().after, table);
  std::string start = statements.Exactly(version.start, table.period->start);
  if (version.is_current()) return start;
  return start + " AND " + statements.Exactly(version.end, table.period->end);
}

bool HistoryChanges::Take(const BoundRow& row, bool overwrites) {
  const TargetTable& table = *row.table;
  const std::string made_version = std::exchange(made_version_, {});
  if (row.operation() == Operation::kDelete && !VersionIn(row.before, table).is_current()) {
    if (purge_.table != row.table) {
      Flush();
      purge_ = {row.table, "", overwrites ? std::nullopt : RowStatements::Rows(0)};
    }
    purge_.latest_end =
        std::max(purge_.latest_end, std::string(VersionIn(row.before, table).end.text));
    if (purge_.rows) ++*purge_.rows;
    return true;
  }
  Flush();
  if (overwrites || row.operation() == Operation::kDelete) return false;
  const Version after = VersionIn(row.after, table);
  if (row.operation() == Operation::kInsert)
    return made_version == VersionName(table, after.start, after.end);
  if (after.is_current())
    made_version_ = VersionName(table, VersionIn(row.before, table).start, after.start);
  return false;
}

void HistoryChanges::Flush() {
  if (!purge_.table) return;
  const Purge purge = std::exchange(purge_, {});
  queue_.Add(
      fmt::format(
          "DELETE HISTORY FROM {} BEFORE SYSTEM_TIME TIMESTAMP TIMESTAMPADD(MICROSECOND, 1, {})",
          purge.table->quoted, QuoteText(purge.latest_end)),
      purge.rows);
}

}  // namespace millrace::apply
