#include "server/apply/rows/checked_writer.h"

#include <array>
#include <set>

#include "base/error.h"
#include "server/apply/rows/value_fit.h"
#include "server/apply/rows/versioned_rows.h"

namespace millrace::apply {
namespace {

constexpr int kUnknownZone = 1298;
constexpr int kNoDefault = 1364;
constexpr int kFailedCheck = 4025;  // MariaDB's. MySQL's checks cannot be switched off.

// The first mode accepts every date. Under the second, an expression turns invalid dates into NULL,
// and under the third, zero dates too.
constexpr std::array<std::string_view, 3> kLaxModes = {"ALLOW_INVALID_DATES", "",
                                                       "NO_ZERO_DATE,NO_ZERO_IN_DATE"};

std::string LaxSession(std::string_view mode) {
  return fmt::format(
      "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO{}{}' /*M! , check_constraint_checks = 0 */",
      mode.empty() ? "" : ",", mode);
}

std::optional<std::string_view> ModeFor(RowNeeds needs) {
  return needs.leniency ? std::optional(kLaxModes.front()) : std::nullopt;
}

std::string UsualSession() {
  return fmt::format("SET time_zone = {}, sql_mode = '{}' /*M! , check_constraint_checks = 1 */",
                     kUtc, kRowsSqlMode);
}

bool ReadsSessionColumns(const BoundRow& row) {
  return !row.session_columns.empty() && row.operation() != Operation::kDelete;
}

// The stored session columns that an update's images leave out. The target computes them again, and
// they must keep their values.
std::vector<size_t> UnloggedColumns(const BoundRow& row) {
  std::vector<size_t> columns;
  for (const size_t index : row.session_columns) {
    if (row.operation() != Operation::kUpdate || row.after[index] != nullptr) continue;
    const TargetColumn& column = row.table->columns[index];
    if (column.is_virtual) continue;
    if (row.ChangesAny(column.inputs)) {
      if (row.change->entry().Prop(exact::kGeneratedLater)) continue;
      Fail(ErrorKind::kRefused,
           "the binlog lacks the new value of the generated column {0}, which depends on the "
           "session's time zone or settings; to have it computed in UTC, pass --map {1}.{2}.{0}=",
           column.name, row.change->database(), row.change->table());
    }
    columns.push_back(index);
  }
  return columns;
}

// Whether text goes into a number or time column. Outside strict mode, such a column compares as
// equal to any text that converts to its value, so `=` is not check enough.
bool IsConvertedText(const client::Column& value, const TargetColumn& column) {
  const auto is_of = [&value](std::string_view word) {
    return ToLower(value.mysql_type).find(word) != std::string::npos;
  };
  return !value.is_null && !IsNumber(value) && !IsFloating(value) &&
         (column.is_numeric() || column.is_temporal()) &&
         (value.is_binary() || is_of("char") || is_of("text") || is_of("json"));
}

// A condition for the row after the change: its key, and the values for which `compares` holds.
std::string After(RowStatements& statements, const std::function<bool(size_t)>& compares) {
  const BoundRow& row = statements.row();
  const TargetTable& table = *row.table;
  std::vector<std::string> conditions = {"TRUE"};
  if (std::string key = statements.KeyAfter(); !key.empty()) conditions.push_back(std::move(key));
  if (table.period) conditions.push_back(VersionAfter(statements));
  for (size_t i = 0; i < row.after.size(); ++i) {
    const client::Column* value = row.after[i];
    if (value == nullptr || (table.period && i == table.period->end) || !compares(i)) continue;
    const TargetColumn& column = table.columns[i];
    conditions.push_back(statements.Exactly(*value, i));
    if (IsConvertedText(*value, column) && column.family != TypeFamily::kTimestamp) {
      conditions.push_back(
          fmt::format("CAST({} AS BINARY) = {}", column.quoted, tsdb::SqlBytes(value->AsBytes())));
    }
  }
  return Join(conditions, " AND ");
}

// Whether the column is stored, and must have the source's value whatever the session's settings.
bool IsPlainlyStored(const TargetTable& table, size_t column) {
  return !table.columns[column].is_virtual &&
         std::ranges::count(table.session_columns, column) == 0;
}

bool IsSessionColumn(const BoundRow& row, size_t column) {
  return std::ranges::count(row.session_columns, column) > 0;
}

std::string CountOf(const TargetTable& table, const std::string& condition) {
  return fmt::format("(SELECT COUNT(*) FROM {}{} WHERE {})", table.quoted,
                     table.period ? " FOR SYSTEM_TIME ALL" : "", condition);
}

// Whether a generated NULL or zero date may come from a date that the source's sql_mode rejected.
// The target's mode accepts any date, and would compute another value without a warning.
bool MayBeRefusedDate(const BoundRow& row, size_t index) {
  const std::vector<TargetColumn>& columns = row.table->columns;
  const TargetColumn& column = columns[index];
  const client::Column& value = *row.after[index];
  if (column.is_virtual || !(value.is_null || value.text.starts_with("0000-"))) return false;
  bool has_date =
      column.is_temporal() || ToLower(column.expression).find("date") != std::string::npos;
  for (const size_t input : column.inputs) {
    if (!columns[input].generated && row.after[input] != nullptr && row.after[input]->is_null)
      return false;
    has_date |= columns[input].is_temporal();
  }
  return has_date;
}

// A condition that predicts whether an insert will satisfy `expected`, which covers TIMESTAMPs and
// session columns. It evaluates their expressions without reading the table, so it can be wrongly
// false where a column would convert the result.
std::string Predicted(RowStatements& statements, const std::string& expected) {
  const BoundRow& row = statements.row();
  const std::vector<TargetColumn>& columns = row.table->columns;
  std::set<size_t> inputs;
  std::vector<std::string> results;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (row.after[i] == nullptr) continue;
    if (IsSessionColumn(row, i)) {
      // MySQL's information_schema adds backslashes to an expression with a string.
      if (columns[i].expression.find('\\') != std::string::npos) return "FALSE";
      results.push_back(fmt::format("({}) AS {}", columns[i].expression, columns[i].quoted));
      inputs.insert(columns[i].inputs.begin(), columns[i].inputs.end());
    } else if (columns[i].family == TypeFamily::kTimestamp) {
      results.push_back(columns[i].quoted);
      inputs.insert(i);
    }
  }
  std::vector<std::string> values = {"1"};
  for (const size_t input : inputs) {
    const TargetColumn& column = columns[input];
    if (row.after[input] == nullptr || !(column.is_numeric() || column.is_temporal()))
      return "FALSE";
    std::string literal = statements.Literal(*row.after[input], input);
    if (column.family == TypeFamily::kTimestamp)
      literal = fmt::format("CAST({} AS DATETIME({}))", literal, column.scale);
    values.push_back(fmt::format("{} AS {}", literal, column.quoted));
  }
  if (results.empty()) return "TRUE";
  return fmt::format("EXISTS (SELECT 1 FROM (SELECT {} FROM (SELECT {}) inputs) results WHERE {})",
                     Join(results, ","), Join(values, ","), expected);
}

// A column's value, in a form that is the same in any session.
std::string StableForm(const TargetColumn& column) {
  return fmt::format(column.family == TypeFamily::kTimestamp ? fmt::runtime("UNIX_TIMESTAMP({})")
                                                             : fmt::runtime("CAST({} AS BINARY)"),
                     column.quoted);
}

// A condition that the row satisfies once it is written correctly.
std::string Expected(RowStatements& statements, bool reads_all) {
  const BoundRow& row = statements.row();
  const TargetTable& table = *row.table;
  std::string expected = After(statements, [&](size_t column) {
    return IsSessionColumn(row, column) ||
           (IsPlainlyStored(table, column) &&
            (reads_all || table.columns[column].family == TypeFamily::kTimestamp));
  });
  for (const size_t column : UnloggedColumns(row))
    expected += fmt::format(" AND {} <=> @kept{}", StableForm(table.columns[column]), column);
  return expected;
}

// Sets the variables that `expected` and QueueRewrite use. @others counts the other rows that
// satisfy `expected`, which is possible without a key. It is NULL if the row need not be read back.
void QueueReadsBefore(RowStatements& statements, const std::string& expected, bool reads_all,
                      bool overwrites) {
  const BoundRow& row = statements.row();
  const TargetTable& table = *row.table;
  for (const size_t column : UnloggedColumns(row)) {
    statements.queue().Add(fmt::format("SET @kept{} = (SELECT {} FROM {} WHERE {} LIMIT 1)", column,
                                       StableForm(table.columns[column]), table.quoted,
                                       statements.Before()));
  }
  const bool updates = row.operation() == Operation::kUpdate;
  std::string others = "0";
  if (overwrites && updates && !IsWhole(row)) {  // A row that is missing stays so.
    others = fmt::format("IF({} = 0, NULL, 0)", CountOf(table, statements.Before()));
  } else if (statements.KeyAfter().empty()) {
    if (!overwrites) others = CountOf(table, expected);
    if (updates && !overwrites)
      others +=
          fmt::format(" - ({} > 0)", CountOf(table, expected + " AND " + statements.Before()));
    // Each count scans the whole table, which is too slow for a snapshot, so try a prediction
    // first.
    if (!updates && !reads_all && !table.period)
      others =
          fmt::format("IF(@misfits <> 0 OR {}, NULL, {})", Predicted(statements, expected), others);
  }
  statements.queue().Add("SET @replaces = 0, @others = " + others);
}

// Makes the target recompute the generated values of the row that an earlier attempt has written.
void QueueRewrite(RowStatements& statements, const std::string& expected) {
  const TargetTable& table = *statements.row().table;
  const std::string written =
      After(statements, [&table](size_t column) { return !table.columns[column].generated; });
  const std::string mismatch = fmt::format("{} AND ({}) IS NOT TRUE", written, expected);
  statements.Update(mismatch, std::nullopt);
  if (!table.is_mariadb || table.period || !IsWhole(statements.row())) return;
  // If rows vary in length, MariaDB skips an update that changes only generated values, so the row
  // is deleted and inserted. That needs a single match, as its DELETE cannot tell rows apart by
  // those values. @replaces stays set if the insert fails, so that the next attempt inserts the
  // row.
  statements.queue().Add(fmt::format("SET @replaces = @replaces OR ({} = 1 AND {} = 1)",
                                     CountOf(table, mismatch), CountOf(table, written)));
  statements.Delete("@replaces AND " + written, std::nullopt);
  statements.Insert("INSERT", std::nullopt, {}, "@replaces");
  statements.queue().Add("SET @replaces = 0");
}

// Whether to retry outside strict mode. A table without transactions would keep a value that was
// cut, so it is retried only if something suggests another cause than a narrow column.
bool MayNeedLeniency(const TargetTable& table, const mysql::ServerError& error) {
  if (error.code() == kNoDefault || error.code() == kUnknownZone) return false;
  return table.is_transactional || error.code() == kFailedCheck ||
         std::ranges::any_of(table.columns, &TargetColumn::generated);
}

}  // namespace

RowNeeds RowNeeds::Of(const BoundRow& row) {
  RowNeeds needs;
  for (size_t i = 0; i < row.after.size(); ++i) {
    const TargetColumn& column = row.table->columns[i];
    if (row.after[i] == nullptr) continue;
    if (column.generated) {
      needs.read_back |= MayBeRefusedDate(row, i);
      continue;
    }
    const Fit fit = FitOf(*row.after[i], column);
    if (fit == Fit::kAltered) {
      throw RowRefused(fmt::format(
          "the target's column {}, a {}{}, cannot hold the value exactly; give it the source's "
          "definition",
          column.name, column.labels.empty() ? column.definition : column.type,
          column.nullable ? "" : " NOT NULL"));
    }
    needs.leniency |= fit == Fit::kLax;
    needs.read_back |= fit == Fit::kDoubtful;
  }
  return needs;
}

struct CheckedWriter::Search {
  const BoundRow& row;
  bool overwrites;
  bool is_written = false;         // The row is stored, perhaps wrongly, and cannot be undone.
  std::exception_ptr first_error;  // The first error from the target.
  bool was_taken = false;          // Some attempt ran without an error.
  bool may_need_leniency = false;  // After the latest attempt.
};

CheckedWriter::Attempt CheckedWriter::FirstAttempt(const BoundRow& row, RowNeeds needs) {
  return {row.session_columns.empty() ? std::string(kUtc) : zones_.Recent(row.table->id).front(),
          ModeFor(needs), needs.read_back};
}

void CheckedWriter::QueueAttempt(const BoundRow& row, const Attempt& attempt, bool overwrites) {
  const TargetTable& table = *row.table;
  const bool is_in_zone = attempt.zone != kUtc;
  const bool reads_back = row.operation() != Operation::kDelete && !table.is_sequence &&
                          (attempt.reads_all || ReadsSessionColumns(row));
  if (is_in_zone) queue_.Add("SET time_zone = " + attempt.zone);
  if (attempt.lax_mode) queue_.Add(LaxSession(*attempt.lax_mode));
  RowStatements statements(queue_, row,
                           {.is_in_zone = is_in_zone,
                            .counts_warnings = attempt.lax_mode && !attempt.reads_all,
                            .writes_all = reads_back || table.period.has_value()});
  const std::string expected = reads_back ? Expected(statements, attempt.reads_all) : "";
  if (reads_back && !attempt.rewrites)
    QueueReadsBefore(statements, expected, attempt.reads_all, overwrites);
  if (attempt.rewrites) {
    QueueRewrite(statements, expected);
  } else {
    QueueChange(statements, overwrites);
  }
  if (reads_back)
    queue_.Check(fmt::format("IF(@others IS NULL, TRUE, {} > @others)", CountOf(table, expected)));
  if (is_in_zone || attempt.lax_mode) queue_.Add(UsualSession());
  queue_.DropUploads();
}

void CheckedWriter::Queue(const BoundRow& row, RowNeeds needs, bool overwrites) {
  QueueAttempt(row, FirstAttempt(row, needs), overwrites);
}

bool CheckedWriter::Try(Search& search, Attempt attempt) {
  const TargetTable& table = *search.row.table;
  attempt.rewrites = search.is_written;
  try {
    QueueAttempt(search.row, attempt, search.overwrites);
    const Findings findings = queue_.TrySend();
    if (findings.lacks_row || !findings.differs) {
      findings.RequireNoneInRow();
      if (ReadsSessionColumns(search.row)) zones_.Remember(table.id, attempt.zone);
      return true;
    }
    search.was_taken = true;
    search.is_written = !table.is_transactional;
    // A warning may have been harmless, or an expression may need another mode.
    search.may_need_leniency = attempt.lax_mode || attempt.reads_all;
  } catch (const mysql::ServerError& error) {
    if (MayHeal(error)) throw;
    if (!search.first_error) search.first_error = std::current_exception();
    search.may_need_leniency = MayNeedLeniency(table, error);
    queue_.Add(UsualSession());
    if (table.period) queue_.Add("SET timestamp = DEFAULT");
  }
  if (table.is_transactional) queue_.Add("ROLLBACK TO SAVEPOINT before_row");
  return false;
}

void CheckedWriter::Write(const BoundRow& row, RowNeeds needs, bool overwrites) {
  const uint64_t round_trips = queue_.round_trips();
  const auto undo = [&] {
    queue_.Discard();
    queue_.DropUploads();
    if (queue_.round_trips() == round_trips) return;  // The savepoint is still an earlier row's.
    if (row.table->is_transactional) queue_.Add("ROLLBACK TO SAVEPOINT before_row");
    queue_.Add(UsualSession());
    if (row.table->period) queue_.Add("SET timestamp = DEFAULT");
  };
  try {
    SearchAndWrite(row, needs, overwrites);
  } catch (const RowRefused&) {
    undo();
    throw;
  } catch (const mysql::ServerError& error) {
    // A trigger may fail in the same way for every row.
    if (!IsAboutValues(error) || row.table->has_triggers) throw;
    undo();
    throw RowRefused(TargetError("the target refuses it", error).what());
  }
}

void CheckedWriter::SearchAndWrite(const BoundRow& row, RowNeeds needs, bool overwrites) {
  if (row.table->is_transactional) queue_.Add("SAVEPOINT before_row");
  Search search{row, overwrites};
  const auto try_in = [&](const std::string& zone) {
    return Try(search, {zone, ModeFor(needs), needs.read_back}) ||
           std::ranges::any_of(kLaxModes, [&](std::string_view mode) {
             return search.may_need_leniency && Try(search, {zone, mode, true});
           });
  };
  if (try_in(FirstAttempt(row, needs).zone)) return;
  if (ReadsSessionColumns(row) && (std::ranges::any_of(zones_.Recent(row.table->id), try_in) ||
                                   std::ranges::any_of(TimeZones::All(), try_in))) {
    return;
  }
  for (size_t i = 0; i < row.after.size(); ++i) {
    const TargetColumn& column = row.table->columns[i];
    if (row.after[i] == nullptr || !IsEmptyGeometry(*row.after[i], column)) continue;
    throw RowRefused(fmt::format(
        "its {} is an empty geometry, which MySQL cannot store from 8.0 on; give that row a value "
        "on the source and load the table with `millrace snapshot`, or leave the column out with "
        "--map",
        column.name));
  }
  // A lenient attempt is only a guess, so the first attempt's error is the more precise one.
  if (search.first_error && (!search.was_taken || !ReadsSessionColumns(row)))
    std::rethrow_exception(search.first_error);
  if (!ReadsSessionColumns(row) && !HasCheckedValues(row))
    Findings{.differs = true}.RequireNoneInRow();
  std::vector<std::string> names;
  for (size_t i = 0; i < row.after.size(); ++i) {
    const bool is_checked = std::ranges::count(row.table->checked_columns, i) > 0;
    if (IsSessionColumn(row, i) || (is_checked && row.after[i] != nullptr))
      names.push_back(row.table->columns[i].name);
  }
  Fail(ErrorKind::kRefused,
       "the target does not give the generated column {} and all others the source's values; give "
       "the columns the source's definitions,{} or leave the column out with --map",
       Join(names, " or "),
       ReadsSessionColumns(row)
           ? " load the target's time zone tables, give it the source's div_precision_increment,"
           : "");
}

bool CheckedWriter::Holds(const BoundRow& row) {
  if (row.operation() == Operation::kDelete) return true;
  RowStatements statements(queue_, row);
  const std::string expected = After(statements, [&row](size_t column) {
    return IsPlainlyStored(*row.table, column) ||
           (IsSessionColumn(row, column) && !row.table->columns[column].is_virtual);
  });
  queue_.Check(CountOf(*row.table, expected) + " > 0");
  queue_.DropUploads();
  return !queue_.TrySend().differs;
}

}  // namespace millrace::apply
