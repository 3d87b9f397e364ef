#include "server/apply/row_writer.h"

#include <algorithm>

#include "proto/exact.h"
#include "server/source/server_error.h"

namespace millrace::apply {
namespace {

using client::Operation;

constexpr size_t kMostBytesAtOnce = size_t{512} << 10;

// Those that an insert of the after image names.
std::vector<size_t> WrittenColumns(const BoundRow& row) {
  std::vector<size_t> columns;
  for (size_t i = 0; i < row.after.size(); ++i) {
    if (row.after[i] != nullptr && !row.table->columns[i].generated) columns.push_back(i);
  }
  return columns;
}

std::string NameList(const TargetTable& table, const std::vector<size_t>& columns) {
  std::string names;
  for (const size_t column : columns)
    names += (names.empty() ? "" : ",") + table.columns[column].quoted;
  return "(" + names + ")";
}

bool HasAll(const std::vector<const client::Column*>& image, const std::vector<size_t>& columns) {
  return std::ranges::none_of(columns,
                              [&image](size_t column) { return image[column] == nullptr; });
}

bool NeedsLeniency(const BoundRow& row) {
  return std::ranges::any_of(row.after, [](const client::Column* value) {
    return value != nullptr && IsInvalidEnum(*value);
  });
}

}  // namespace

RowWriter::RowWriter(source::SqlConnection& sql, Manner manner)
    : sql_(sql),
      manner_(manner),
      quote_([&sql](std::string_view text) { return sql.Quote(text); }) {}

void RowWriter::Write(const BoundRow& row) try {
  const bool lenient = NeedsLeniency(row);
  const bool overwrites = row.role >= LoadRole::kUnfinished && !row.table->locator.empty();
  if (row.role == LoadRole::kLoaded && !overwrites)
    Fail(ErrorKind::kRefused,
         "a snapshot needs a primary key, or a unique key of NOT NULL columns, on the target too");
  if (!overwrites || lenient) EndReplacement();
  if (manner_ == Manner::kBulk && !overwrites && !lenient && Fold(row)) {
    if (folded_bytes_ > kMostBytesAtOnce) Flush();
    return;
  }
  if (const auto earlier = folded_.find(row.table.get()); earlier != folded_.end())
    Unfold(earlier->second);
  if (lenient) Queue("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'", std::nullopt);
  overwrites ? WriteOver(row) : WriteStrictly(row);
  if (lenient || manner_ == Manner::kRowByRow) EndReplacement();
  if (lenient) Queue(fmt::format("SET sql_mode = '{}'", kRowsSqlMode), std::nullopt);
  if (manner_ == Manner::kRowByRow) Send();
} catch (const source::ServerError&) {
  FailOnTarget(manner_ == Manner::kBulk ? "the target" : "the target refuses " + row.Describe());
} catch (const Error& error) {
  if (manner_ == Manner::kBulk) throw;
  Fail(error.kind(), "cannot apply {}: {}", row.Describe(), error.what());
}

void RowWriter::Write(const std::vector<CascadeStep>& steps) {
  for (const CascadeStep& step : steps) {
    EndReplacement();
    step.checks_foreign_keys ? Queue(step.sql, std::nullopt)
                             : QueueUnchecked(step.sql, std::nullopt);
  }
}

void RowWriter::WriteStrictly(const BoundRow& row) {
  const bool unchecked =
      row.table->has_foreign_keys &&
      (row.role != LoadRole::kNone || row.change->entry().Prop(exact::kNoForeignKeys));
  unchecked ? QueueUnchecked(StatementFor(row), 1) : Queue(StatementFor(row), 1);
}

// The row may be missing, and an outdated one may hold its keys.
void RowWriter::WriteOver(const BoundRow& row) {
  if (row.operation() == Operation::kInsert) return Replace(row);
  const TargetTable& table = *row.table;
  // A part of a row cannot stand for it. If it is missing, the load brings it.
  bool is_whole = row.operation() == Operation::kUpdate;
  for (size_t i = 0; i < table.columns.size(); ++i)
    is_whole &= row.after[i] != nullptr || table.columns[i].generated;
  if (!is_whole) {
    EndReplacement();
    return QueueUnchecked(StatementFor(row), std::nullopt);
  }
  if (std::ranges::any_of(table.locator, [&row](size_t column) { return row.Changes(column); })) {
    EndReplacement();
    QueueUnchecked(fmt::format("DELETE FROM {} WHERE {}", table.quoted, Where(row)), std::nullopt);
  }
  Replace(row);
}

void RowWriter::Replace(const BoundRow& row) {
  std::vector<size_t> columns = WrittenColumns(row);
  const std::string tuple = Tuple(row, columns, false);
  if (replacement_.table == row.table && replacement_.columns == columns &&
      replacement_.statement.size() + tuple.size() < kMostBytesAtOnce) {
    replacement_.statement.append(",").append(tuple);
    return;
  }
  EndReplacement();
  std::string statement = fmt::format("REPLACE INTO {} {} VALUES {}", row.table->quoted,
                                      NameList(*row.table, columns), tuple);
  replacement_ = {row.table, std::move(columns), std::move(statement)};
}

void RowWriter::EndReplacement() {
  if (replacement_.table) QueueUnchecked(std::exchange(replacement_, {}).statement, std::nullopt);
}

void RowWriter::Flush() {
  EndReplacement();
  for (auto& [table, folded] : folded_) Unfold(folded);
  folded_bytes_ = 0;
  Send();
}

std::string RowWriter::Tuple(const BoundRow& row, const std::vector<size_t>& columns,
                             bool before) const {
  std::string tuple = "(";
  for (const size_t column : columns) {
    if (tuple.size() > 1) tuple += ',';
    tuple +=
        LiteralOf(*(before ? row.before : row.after)[column], row.table->columns[column], quote_);
  }
  return tuple += ')';
}

// False if the row has to be written as it is.
bool RowWriter::Fold(const BoundRow& row) {
  const TargetTable& table = *row.table;
  const Operation operation = row.operation();
  if (!table.is_plain() ||
      !HasAll(operation == Operation::kInsert ? row.after : row.before, table.locator) ||
      (operation == Operation::kUpdate &&
       std::ranges::any_of(table.locator, [&](size_t column) { return row.Changes(column); }))) {
    return false;
  }
  Folded& folded = folded_[&table];
  if (!folded.table) {
    folded.table = row.table;
    for (size_t i = 0; i < table.columns.size(); ++i) {
      if (!table.columns[i].generated) folded.columns.push_back(i);
    }
  }
  if (operation != Operation::kDelete && !HasAll(row.after, folded.columns)) return false;
  const auto [found, is_new] =
      folded.by_key.try_emplace(Tuple(row, table.locator, operation != Operation::kInsert));
  Outcome& outcome = found->second;
  if (!is_new && outcome.values.empty() != (operation == Operation::kInsert)) {
    Fail(ErrorKind::kRefused, "the changes of one key do not follow from each other");
  }
  if (operation == Operation::kDelete) {
    outcome = {.deletes = outcome.deletes || !outcome.inserts};
  } else {
    outcome.inserts |= operation == Operation::kInsert;
    outcome.values = Tuple(row, folded.columns, false);
  }
  folded_bytes_ += found->first.size() + outcome.values.size();
  return true;
}

// Deletes go first, since a key that is spelt otherwise may be an equal one.
void RowWriter::Unfold(Folded& folded) {
  struct List {
    std::string text;
    uint64_t count = 0;

    void Add(const std::string& item) { text.append(count++ > 0 ? "," : "").append(item); }
  } deletes, updates, inserts;
  for (const auto& [key, outcome] : std::exchange(folded.by_key, {})) {
    if (outcome.deletes) deletes.Add(key);
    if (!outcome.values.empty()) (outcome.inserts ? inserts : updates).Add(outcome.values);
  }
  const TargetTable& table = *folded.table;
  if (deletes.count > 0) {
    // MySQL 5.7 scans the table for a list of one row with several columns.
    Queue(fmt::format(deletes.count == 1 ? fmt::runtime("DELETE FROM {} WHERE {} = {}")
                                         : fmt::runtime("DELETE FROM {} WHERE {} IN ({})"),
                      table.quoted, NameList(table, table.locator), deletes.text),
          deletes.count);
  }
  const auto insert = [&](const List& rows) {
    return fmt::format("INSERT INTO {} {} VALUES {}", table.quoted, NameList(table, folded.columns),
                       rows.text);
  };
  if (updates.count > 0) {
    std::vector<std::string> settings;
    settings.reserve(folded.columns.size());
    for (const size_t column : folded.columns)
      settings.push_back(fmt::format("{0}=VALUES({0})", table.columns[column].quoted));
    // A changed row counts twice; a missing one, which this would insert, only once.
    Queue(insert(updates) + " ON DUPLICATE KEY UPDATE " + Join(settings, ","), 2 * updates.count);
  }
  if (inserts.count > 0) Queue(insert(inserts), inserts.count);
}

std::string RowWriter::Where(const BoundRow& row) const {
  const TargetTable& table = *row.table;
  if (!table.locator.empty() && HasAll(row.before, table.locator)) {
    return NameList(table, table.locator) + " = " + Tuple(row, table.locator, true);
  }
  std::vector<std::string> conditions;
  for (size_t i = 0; i < row.before.size(); ++i) {
    if (row.before[i] != nullptr && !table.columns[i].generated) {
      conditions.push_back(ExactMatch(*row.before[i], table.columns[i], quote_));
    }
  }
  if (conditions.empty()) Fail(ErrorKind::kRefused, "no column is left to find the row by");
  return Join(conditions, " AND ") + " LIMIT 1";
}

std::string RowWriter::StatementFor(const BoundRow& row) const {
  const TargetTable& table = *row.table;
  if (row.operation() == Operation::kDelete)
    return fmt::format("DELETE FROM {} WHERE {}", table.quoted, Where(row));
  if (row.operation() == Operation::kInsert) {
    const std::vector<size_t> columns = WrittenColumns(row);
    return fmt::format("INSERT INTO {} {} VALUES {}", table.quoted, NameList(table, columns),
                       Tuple(row, columns, false));
  }
  std::vector<std::string> settings;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const TargetColumn& column = table.columns[i];
    if (column.generated) continue;
    if (row.Changes(i) || (column.updates_itself && row.after[i] != nullptr)) {
      settings.push_back(column.quoted + "=" + LiteralOf(*row.after[i], column, quote_));
    } else if (column.updates_itself && !HasAll(row.before, WrittenColumns(row))) {
      // The images are minimal, and say that it has not changed.
      settings.push_back(column.quoted + "=" + column.quoted);
    }
  }
  if (settings.empty()) {  // It still shows that the row is there.
    const auto column = std::ranges::find(table.columns, false, &TargetColumn::generated);
    settings.push_back(column->quoted + "=" + column->quoted);
  }
  return fmt::format("UPDATE {} SET {} WHERE {}", table.quoted, Join(settings, ","), Where(row));
}

void RowWriter::Queue(std::string_view statement, std::optional<uint64_t> rows) {
  if (queued_.size() + statement.size() > kMostBytesAtOnce) Send();
  queued_.append(queued_.empty() ? "SET @misfits = 0;" : ";").append(statement);
  if (rows) queued_ += fmt::format(";SET @misfits = @misfits + (ROW_COUNT() <> {})", *rows);
}

// It neither needs a parent nor cascades.
void RowWriter::QueueUnchecked(std::string_view statement, std::optional<uint64_t> rows) {
  Queue("SET foreign_key_checks = 0", std::nullopt);
  Queue(statement, rows);
  Queue("SET foreign_key_checks = 1", std::nullopt);
}

void RowWriter::Send() {
  if (!queued_.empty() && sql_.Execute(std::exchange(queued_, {}), "@misfits") != 0) {
    Fail(ErrorKind::kRefused,
         "the target has no such row, so it differs from the source; repair that row, or load its "
         "table with `millrace snapshot`");
  }
}

}  // namespace millrace::apply
