#include "server/apply/rows/journaled_writer.h"

#include <spdlog/spdlog.h>

#include <utility>

namespace millrace::apply {
namespace {

constexpr int kNoSuchTable = 1146;

constexpr const char* kCreateJournal =
    "CREATE TABLE IF NOT EXISTS millrace_apply.journal (applier VARBINARY(300), "
    "origin VARBINARY(600), number BIGINT UNSIGNED, first_row BIGINT UNSIGNED NOT NULL, "
    "row_count BIGINT UNSIGNED, PRIMARY KEY (applier, origin, number)) ENGINE = InnoDB";

std::string WhereKey(const std::string& key) {
  return fmt::format(" WHERE (applier, origin, number) = ({})", key);
}

std::vector<SqlRow> ReadJournal(mysql::SqlConnection& sql, const std::string& key) try {
  return sql.Query("SELECT first_row, row_count FROM millrace_apply.journal" + WhereKey(key));
} catch (const mysql::ServerError& error) {
  if (error.code() != kNoSuchTable) throw;
  sql.Query(kCreateJournal);
  return {};
}

bool ChangesUniqueKey(const BoundRow& row) {
  const TargetTable& table = *row.table;
  return table.has_functional_key || std::ranges::any_of(table.keys, [&](const TargetKey& key) {
           return std::ranges::any_of(key.parts, [&](const TargetKey::Part& part) {
             return row.Changes(part.column) || table.columns[part.column].generated;
           });
         });
}

std::string DoubtAbout(const BoundRow& row) {
  return fmt::format(
      "an earlier try at {} has not left the source's row, and that table has no transactions to "
      "undo it; give its columns the source's definitions, and load it with `millrace snapshot`",
      row.Describe());
}

}  // namespace

JournaledWriter::JournaledWriter(TargetSession& session, const AppliedLog& applied_log,
                                 const client::Unit& unit, TimeZones& zones,
                                 const std::stop_token& stop)
    : session_(session),
      key_(fmt::format("{}, {}, {}", applied_log.name_literal(),
                       tsdb::SqlBytes(unit.identity().origin), unit.identity().number)),
      lock_(fmt::format("'millrace_apply.journal.{}'",
                        client::HashOn(0, applied_log.name_literal()))) {
  session_.Use([&](mysql::SqlConnection& sql) {
    applied_log.WaitForLock(sql, lock_, stop);
    for (const SqlRow& row : ReadJournal(sql, key_)) {
      interrupted_ = {NumberOrZero(row.at(0)), ParseNumber<uint64_t>(row.at(1))};
    }
    writer_.emplace(sql, session_.packet_bytes(), zones, RowWriter::Mode::kRowByRow);
  });
}

JournaledWriter::~JournaledWriter() {
  if (!is_finished_) session_.Close();  // That frees the lock.
}

JournaledWriter::Kind JournaledWriter::KindOf(const BoundRow& row) const {
  if (MayBeOutdated(row)) return Kind::kRepeatable;
  if (row.operation() == Operation::kInsert) return Kind::kInserts;
  if (row.operation() == Operation::kDelete) return Kind::kDeletes;
  return KeepsKey(row) && !ChangesUniqueKey(row) ? Kind::kRepeatable : Kind::kSingle;
}

uint64_t JournaledWriter::Count(mysql::SqlConnection& sql, const BoundRow& row) {
  const Kind kind = KindOf(row);
  if (kind == Kind::kRepeatable) return 0;
  if (kind == Kind::kSingle) return writer_->CountBefore(row);
  return std::stoull(sql.Value("COUNT(*) FROM " + row.table->quoted));
}

uint64_t JournaledWriter::RowsDone(mysql::SqlConnection& sql, const BoundRow& row,
                                   const Step& step) {
  if (!step.count || KindOf(row) == Kind::kRepeatable) return 0;
  const uint64_t now = Count(sql, row);
  // An operator may have deleted or added rows meanwhile, so the count may have moved the other
  // way.
  if (KindOf(row) == Kind::kInserts) return now - std::min(now, *step.count);
  return *step.count - std::min(now, *step.count);
}

void JournaledWriter::Store(mysql::SqlConnection& sql, const Step& step) const {
  sql.Query(fmt::format("REPLACE INTO millrace_apply.journal VALUES ({}, {}, {})", key_,
                        step.first_row, step.count ? std::to_string(*step.count) : "NULL"));
}

bool JournaledWriter::WriteOrSkip(mysql::SqlConnection& sql, const BoundRow& row,
                                  const SetAside& set_aside) {
  const Kind kind = KindOf(row);
  // An interrupted snapshot sends its rows again, and writing them twice does no harm.
  const bool is_loading = MayBeOutdated(row);
  if (interrupted_ && !is_loading && row.table->period)
    throw Error(ErrorKind::kRefused, DoubtAbout(row));
  if (interrupted_ && interrupted_->first_row == row_)
    first_undone_ = row_ + RowsDone(sql, row, *std::exchange(interrupted_, std::nullopt));
  if (!is_loading && (interrupted_ || row_ < first_undone_)) {
    // The last row that was written may not have been checked.
    if (row_ + 1 != first_undone_ || writer_->Holds(row)) return true;
    if (!IsSetAside(set_aside, row, RowRefused(DoubtAbout(row)))) throw RowRefused(DoubtAbout(row));
    return false;
  }
  const bool goes_on = step_ && step_->kind == kind && kind != Kind::kSingle &&
                       (kind == Kind::kRepeatable || step_->table_id == row.table->id);
  if (!goes_on && !interrupted_ && row.role != SnapshotRole::kLoaded) {
    step_ = {row_, Count(sql, row), kind, row.table->id};
    Store(sql, *step_);
  }
  try {
    writer_->Write(row);
    return true;
  } catch (const RowRefused& refusal) {
    if (step_) NoteRefusal(sql, row, refusal);
    if (!IsSetAside(set_aside, row, refusal)) throw;
    // The step's count would take the next row for this one.
    if (std::exchange(step_, std::nullopt)) Store(sql, {.first_row = row_ + 1});
    return false;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kRefused && step_) NoteRefusal(sql, row, error);
    throw;
  }
}

// An operator's repair may change the count, so the journal names the row to resume at instead.
void JournaledWriter::NoteRefusal(mysql::SqlConnection& sql, const BoundRow& row,
                                  const Error& error) {
  if (RowsDone(sql, row, *step_) <= row_ - step_->first_row) return Store(sql, {.first_row = row_});
  spdlog::warn("{}", error.what());  // Later tries can only tell that the row is wrong, not why.
}

bool JournaledWriter::Write(const BoundRow& row, const SetAside& set_aside) {
  bool is_written = false;
  session_.Use([&](mysql::SqlConnection& sql) { is_written = WriteOrSkip(sql, row, set_aside); });
  ++row_;
  return is_written;
}

void JournaledWriter::Clear(const TargetTable& table) {
  session_.Use([&](mysql::SqlConnection&) { writer_->Clear(table); });
}

std::string JournaledWriter::Finish() {
  session_.Use([this](mysql::SqlConnection& sql) {
    writer_->Flush();
    sql.Query(fmt::format("DO RELEASE_LOCK({})", lock_));
  });
  is_finished_ = true;
  return "DELETE FROM millrace_apply.journal" + WhereKey(key_);
}

}  // namespace millrace::apply
