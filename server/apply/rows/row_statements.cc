#include "server/apply/rows/row_statements.h"

#include "base/error.h"
#include "server/apply/rows/value_fit.h"
#include "server/apply/rows/versioned_rows.h"

namespace millrace::apply {
namespace {

constexpr size_t kShortestUpload = 1024;

// Whether the value is a TIMESTAMP whose text depends on the time zone.
bool IsInstant(const client::Column& value, const TargetColumn& column) {
  return column.family == TypeFamily::kTimestamp && !value.is_null &&
         !value.text.starts_with("0000");
}

bool HasEmptyGeometry(const BoundRow& row) {
  return std::ranges::any_of(WrittenColumns(row), [&row](size_t column) {
    return IsEmptyGeometry(*row.after[column], row.table->columns[column]);
  });
}

}  // namespace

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

std::string TupleOf(const TargetTable& table, const Image& image,
                    const std::vector<size_t>& columns) {
  std::string tuple = "(";
  for (const size_t column : columns) {
    if (tuple.size() > 1) tuple += ',';
    tuple += LiteralOf(*image[column], table.columns[column]);
  }
  return tuple += ')';
}

bool IsLarge(const BoundRow& row, const StatementQueue& queue) {
  constexpr size_t kMostGrowth = 32;  // When a value becomes SQL; typed JSON grows the most.
  size_t bytes = 0;
  for (const client::Column& value : row.change->before()) bytes += value.text.size();
  for (const client::Column& value : row.change->after()) bytes += value.text.size();
  return bytes * kMostGrowth > queue.packet_bytes();
}

std::string SecondsOf(const client::Column& timestamp) {
  return fmt::format("TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {}) * 0.000001",
                     QuoteText(timestamp.text));
}

bool IsWhole(const BoundRow& row) {
  for (size_t i = 0; i < row.after.size(); ++i) {
    if (row.after[i] == nullptr && !row.table->columns[i].generated) return false;
  }
  return true;
}

bool KeepsKey(const BoundRow& row) {
  return !row.table->locator.empty() && !row.ChangesAny(row.table->locator);
}

RowStatements::RowStatements(StatementQueue& queue, const BoundRow& row, RowSession session)
    : queue_(queue), row_(row), session_(session) {}

Quoter RowStatements::UploadingQuoter(const TargetColumn& column) {
  return [this, &column](std::string_view text) {
    if (!is_large_ || text.size() < kShortestUpload) return QuoteText(text);
    // A column takes bytes as text in its own character set.
    if (!column.charset.empty()) return queue_.UploadText(text, column.charset);
    const std::string variable = queue_.UploadBytes(text);
    return column.type == "json" ? fmt::format("CONVERT({} USING utf8mb4)", variable) : variable;
  };
}

std::string RowStatements::UploadedLiteral(const client::Column& value,
                                           const TargetColumn& column) {
  if (!value.is_binary()) return LiteralOf(value, column, UploadingQuoter(column));
  std::string variable = queue_.UploadBytes(value.AsBytes());
  const std::string_view charset = CharsetOfBytes(value);
  if (charset.empty() || charset == column.charset) return variable;
  const std::string text = fmt::format("CONVERT({} USING {})", variable, charset);
  queue_.Check(fmt::format("CAST({} AS BINARY) = {}", text, variable));
  return column.collation.empty() || column.charset != "utf8mb4"
             ? text
             : fmt::format("CONVERT({} USING utf8mb4) COLLATE {}", text, column.collation);
}

std::string RowStatements::Literal(const client::Column& value, size_t column) {
  const TargetColumn& target = table_.columns[column];
  if (is_large_ && value.text.size() >= kShortestUpload) {
    const auto [found, is_new] = uploaded_.try_emplace(&value);
    if (is_new) found->second = UploadedLiteral(value, target);
    return found->second;
  }
  std::string literal = LiteralOf(value, target);
  if (!session_.is_in_zone || !IsInstant(value, target)) return literal;
  return fmt::format("CONVERT_TZ({}, '+00:00', @@time_zone)", literal);
}

std::string RowStatements::Equal(const client::Column& value, size_t column) {
  return Equality(value, table_.columns[column], Literal(value, column));
}

std::string RowStatements::Exactly(const client::Column& value, size_t column) {
  const TargetColumn& target = table_.columns[column];
  // For JSON, ExactMatch builds its own literal.
  std::string match = ExactMatch(value, target, target.type == "json" ? "" : Literal(value, column),
                                 UploadingQuoter(target));
  if (!session_.is_in_zone || !IsInstant(value, target)) return match;
  // A local time is ambiguous in the hour that repeats when summer time ends.
  return fmt::format("{} AND UNIX_TIMESTAMP({}) = {}", match, target.quoted, SecondsOf(value));
}

std::string RowStatements::Before() {
  std::vector<std::string> conditions;
  if (IsFoundByKey(row_)) {
    for (const size_t column : table_.locator)
      conditions.push_back(Equal(*row_.before[column], column));
    return Join(conditions, " AND ");
  }
  // MariaDB's DELETE computes stored columns anew in its own session, also for the binlog.
  const bool recomputes = table_.is_mariadb && row_.operation() == Operation::kDelete;
  for (size_t i = 0; i < row_.before.size(); ++i) {
    const TargetColumn& column = table_.columns[i];
    // Rows that are otherwise alike can differ in these.
    const bool tells_apart =
        (table_.period && i == table_.period->start) ||
        (!column.is_virtual && !recomputes && std::ranges::count(row_.session_columns, i) > 0);
    if (row_.before[i] != nullptr && (!column.generated || tells_apart))
      conditions.push_back(Exactly(*row_.before[i], i));
  }
  if (conditions.empty()) Fail(ErrorKind::kRefused, "no column is left to find the row by");
  return Join(conditions, " AND ");
}

std::string RowStatements::KeyAfter() {
  std::vector<std::string> conditions;
  for (const size_t column : table_.locator) {
    if (row_.Latest(column) == nullptr) return "";
    conditions.push_back(Equal(*row_.Latest(column), column));
  }
  return Join(conditions, " AND ");
}

std::optional<size_t> RowStatements::Warnings(size_t count) const {
  return session_.counts_warnings ? std::optional(count) : std::nullopt;
}

void RowStatements::Insert(std::string_view verb, Rows rows,
                           const std::vector<size_t>& further_columns, std::string_view condition) {
  std::vector<size_t> columns = WrittenColumns(row_);
  size_t warnings = std::erase_if(columns, [this](size_t column) {
    return IsEmptyGeometry(*row_.after[column], table_.columns[column]);
  });
  columns.insert(columns.end(), further_columns.begin(), further_columns.end());
  std::vector<std::string> values;
  values.reserve(columns.size());
  for (const size_t column : columns) {
    values.push_back(Literal(*row_.after[column], column));
    warnings += IsInvalidEnum(*row_.after[column], table_.columns[column]) ? 1 : 0;
  }
  const std::string head =
      fmt::format("{} INTO {} {}", verb, table_.quoted, NameList(table_, columns));
  queue_.Add(condition.empty() ? fmt::format("{} VALUES ({})", head, Join(values, ","))
                               : fmt::format("{} SELECT {} FROM DUAL WHERE {}", head,
                                             Join(values, ","), condition),
             rows, Warnings(warnings));
}

void RowStatements::Update(const std::string& where, Rows rows) {
  // If an earlier change was set aside, no retry would find its stale values under the new key.
  const bool writes_all = session_.writes_all || row_.ChangesAny(table_.locator);
  std::vector<std::string> settings;
  size_t warnings = 0;
  for (size_t i = 0; i < table_.columns.size(); ++i) {
    const TargetColumn& column = table_.columns[i];
    const client::Column* value = row_.after[i];
    if (column.generated ||
        (value != nullptr && !value->updated && IsEmptyGeometry(*value, column)))
      continue;
    if (value != nullptr && (value->updated || column.updates_itself || writes_all)) {
      settings.push_back(column.quoted + "=" + Literal(*value, i));
      warnings += IsInvalidEnum(*value, column) ? 1 : 0;
    } else if (column.updates_itself && !HasAll(row_.before, WrittenColumns(row_))) {
      // The images are minimal and leave this column out, so it must keep its value.
      settings.push_back(column.quoted + "=" + column.quoted);
    }
  }
  if (settings.empty()) {  // An update without effect still checks that the row exists.
    const auto column = std::ranges::find(table_.columns, false, &TargetColumn::generated);
    settings.push_back(column->quoted + "=" + column->quoted);
  }
  queue_.Add(
      fmt::format("UPDATE {} SET {} WHERE {} LIMIT 1", table_.quoted, Join(settings, ","), where),
      rows, Warnings(warnings));
}

void RowStatements::Delete(const std::string& where, Rows rows) {
  queue_.Add(fmt::format("DELETE FROM {} WHERE {} LIMIT 1", table_.quoted, where), rows);
}

bool IsFoundByKey(const BoundRow& row) {
  return !row.table->locator.empty() && HasAll(row.before, row.table->locator);
}

void QueueChange(RowStatements& statements, bool overwrites) {
  const BoundRow& row = statements.row();
  // An insert sets all of a sequence's state.
  if (row.table->is_sequence) return statements.Insert("INSERT", std::nullopt);
  if (row.table->period) return QueueVersionedChange(statements, overwrites);
  const RowStatements::Rows rows = overwrites ? std::nullopt : RowStatements::Rows(1);
  if (row.operation() == Operation::kDelete) return statements.Delete(statements.Before(), rows);
  if (row.operation() == Operation::kUpdate) {
    // A partial image cannot be inserted. If the row is missing, the snapshot will bring it.
    if (!overwrites || !IsWhole(row)) return statements.Update(statements.Before(), rows);
    if (!KeepsKey(row)) statements.Delete(statements.Before(), rows);
  }
  // REPLACE refuses to put an empty geometry in the place of another. On MariaDB 11.8, it keeps a
  // row that differs only in its generated values.
  if (overwrites && !row.table->locator.empty() &&
      (row.table->lacks_replace || HasEmptyGeometry(row) || !row.table->session_columns.empty()))
    statements.Delete(statements.KeyAfter(), rows);
  statements.Insert(overwrites && !row.table->lacks_replace ? "REPLACE" : "INSERT", rows);
}

}  // namespace millrace::apply
