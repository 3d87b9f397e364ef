#include "server/apply/ddl/staging.h"

#include <spdlog/spdlog.h>

#include "server/apply/ddl/data_loss.h"
#include "server/apply/ddl/ddl_edits.h"
#include "server/apply/ddl/ddl_mismatch.h"
#include "server/apply/ddl/ddl_session.h"
#include "tsdb/fold_case.h"

namespace millrace::apply {
namespace {

void DropIfThere(mysql::SqlConnection& sql, const tsdb::TableName& table) {
  if (HasTable(sql, table)) sql.Query("DROP TABLE " + QuoteTable(table));
}

// Whether one RENAME can swap the tables. A foreign key would follow the old table to its new name,
// and two tables in one database cannot have constraints of the same name.
bool CanChangePlaces(mysql::SqlConnection& sql, const tsdb::TableName& table) {
  return !FindsRow(
      sql,
      fmt::format("SELECT 1 FROM information_schema.table_constraints WHERE table_schema = {0} AND "
                  "table_name = {1} AND constraint_type IN ('FOREIGN KEY', 'CHECK') UNION ALL "
                  "SELECT 1 FROM information_schema.referential_constraints WHERE "
                  "unique_constraint_schema = {0} AND referenced_table_name = {1}",
                  QuoteText(table.database), QuoteText(table.table)));
}

// All appliers build in one database, so names can clash. Each builds one table at a time, so a
// retry succeeds in the end.
void RequireFreeConstraintNames(mysql::SqlConnection& sql, std::string_view create,
                                const tsdb::TableName& table) {
  for (const SqlRow& row : sql.Query(
           "SELECT constraint_name, table_name FROM information_schema.table_constraints WHERE "
           "table_schema = 'millrace_apply' AND constraint_type IN ('FOREIGN KEY', 'CHECK')")) {
    if (tsdb::FoldCase(create).find(tsdb::FoldCase("CONSTRAINT " + QuoteName(row.at(0)))) ==
        std::string::npos)
      continue;
    Fail(ErrorKind::kUnavailable,
         "the new {} has to wait for millrace_apply.{}, which another applier is building with a "
         "constraint of the same name",
         table.ToString(), row.at(1));
  }
}

// Turns SHOW CREATE TABLE's text for `table` into the definition of its staging table.
std::string StagingDefinition(const tsdb::Statement& create, const tsdb::TableName& table) {
  DdlEdits edits(create);
  const std::vector<Piece>& pieces = edits.pieces();
  for (size_t i = 2; i < pieces.size(); ++i) {
    if (i > 2 && !pieces[i - 1].Is("REFERENCES")) continue;
    const tsdb::TableName name = NameAt(pieces, i, table.database);
    edits.Replace(i, AfterName(pieces, i),
                  QuoteTable(i == 2 || name == table ? StagingNameOf(table) : name));
  }
  return edits.Text();
}

}  // namespace

bool Staging::Take(const client::Entry& entry, const std::string& id,
                   const std::stop_token& stop) try {
  const std::optional<std::string_view> step = entry.Prop(exact::kReplacement);
  if (!step) return false;
  const bool is_shared = mapping_.IsShared(SourceTableOf(entry));
  const tsdb::TableName table = mapping_.Table(SourceTableOf(entry));
  if (*step == exact::kAwaited) return !is_shared;
  if (*step == exact::kStartsTable || *step == exact::kStartsContent) {
    if (!is_shared) return Start(entry, table, *step == exact::kStartsTable, id, stop);
    AskToLoadOver(entry, table, id, stop);
    return false;
  }
  if (*step == exact::kEnds) {
    Swap(table);
    spdlog::info("{} is loaded, and in step", table.ToString());
  } else if (*step == exact::kAbandoned) {
    Fenced([&](mysql::SqlConnection& sql) { DropIfThere(sql, StagingNameOf(table)); });
  } else if (*step == exact::kStuck && entry.time_ms / 1000 > started_) {
    // Only a report from this run counts: an earlier problem may have been cured.
    Fail(ErrorKind::kRefused, "{} is out of date, and the server cannot load it: {}",
         table.ToString(), entry.Prop(exact::kProblem).value_or(""));
  } else if (*step == exact::kHeld || *step == exact::kStuck) {
    spdlog::warn("{} is out of date until the server can load it: {}", table.ToString(),
                 entry.Prop(exact::kProblem).value_or(""));
  } else {
    return false;
  }
  return true;
} catch (const mysql::ServerError& error) {
  throw TargetError(ddl_applier_.target(), error);
}

bool Staging::Start(const client::Entry& entry, const tsdb::TableName& table, bool takes_definition,
                    const std::string& id, const std::stop_token& stop) {
  const DdlPlan plan = PlanDdl(entry, mapping_);
  std::optional<TargetTable> old;
  DdlPlan own{.session = {{"time_zone", "+00:00"},
                          {"foreign_key_checks", "0"},
                          {"explicit_defaults_for_timestamp", "1"}},
              .role = SnapshotRole::kLoaded};
  Fenced([&](mysql::SqlConnection& sql) {
    DropIfThere(sql, StagingNameOf(table));
    old = ReadTable(sql, table);
    if (!old) return;
    own.statement.sql = mysql::ShowCreateTable(sql, table);
    // A table with rows is an earlier copy, which may have missed DDL. An empty one was made by the
    // operator.
    takes_definition |=
        !FindMismatch(plan, sql).empty() || (entry.Prop(exact::kAdded) && HasRows(sql, table));
  });
  if (!old) return false;
  if (old->has_triggers) {
    Fail(ErrorKind::kRefused,
         "{} has to be replaced, which would drop its triggers on the target; drop them, and "
         "create them again once it is loaded",
         table.ToString());
  }
  spdlog::info("{} is being loaded again, and stays as it is until that is done", table.ToString());
  if (takes_definition) {
    Create(plan, table);
    std::optional<std::string> loss;
    Fenced([&](mysql::SqlConnection& sql) {
      loss = LossBetween(*old, ReadTable(sql, StagingNameOf(table)).value());
    });
    if (!loss || ddl_applier_.Ask(entry, id, plan.statement.sql, *loss, stop)) return true;
    Fenced([&](mysql::SqlConnection& sql) {
      DropIfThere(sql, StagingNameOf(table));
      own.statement.sql = mysql::ShowCreateTable(sql, table);  // The operator may have changed it.
    });
  }
  Create(std::move(own), table);
  return true;
}

// A shared table cannot be replaced, since nothing tells which rows came from which source table.
void Staging::AskToLoadOver(const client::Entry& entry, const tsdb::TableName& table,
                            const std::string& id, const std::stop_token& stop) {
  bool has_rows = false;
  Fenced(
      [&](mysql::SqlConnection& sql) { has_rows = HasTable(sql, table) && HasRows(sql, table); });
  if (!has_rows) return;
  const std::string source = SourceTableOf(entry).ToString();
  ddl_applier_.Ask(
      entry, DdlApplier::IdOfPart(id, kMostDdlParts - 1), "load " + source + " again",
      fmt::format("--map makes several tables share {}, so rows that {} has lost would "
                  "stay; delete that table's rows there, and approve",
                  table.ToString(), source),
      stop);
}

void Staging::Create(DdlPlan plan, const tsdb::TableName& table) const {
  std::optional<std::string> refusal = plan.obstacle;
  if (plan.obstacle.empty()) {
    plan.statement.sql = StagingDefinition(plan.statement, table);
    plan.statement.database = table.database;
    plan.summary = {.kind = tsdb::StatementKind::kCreateTable, .tables = {StagingNameOf(table)}};
    Fenced([&](mysql::SqlConnection& sql) {
      refusal = RunDdl(plan, sql);
      if (refusal) RequireFreeConstraintNames(sql, plan.statement.sql, table);
    });
  }
  if (refusal)
    Fail(ErrorKind::kRefused, "cannot create the new {}: {}", table.ToString(), *refusal);
}

void Staging::Swap(const tsdb::TableName& table) const {
  const tsdb::TableName staged = StagingNameOf(table);
  const tsdb::TableName retired = HashedTableName("old_", QuoteTable(table));
  Fenced([&](mysql::SqlConnection& sql) {
    DropIfThere(sql, retired);
    if (!HasTable(sql, staged)) return;
    const std::string move_in = QuoteTable(staged) + " TO " + QuoteTable(table);
    if (HasTable(sql, table) && CanChangePlaces(sql, table)) {
      sql.Query(fmt::format("RENAME TABLE {} TO {}, {}", QuoteTable(table), QuoteTable(retired),
                            move_in));
      return DropIfThere(sql, retired);
    }
    DropIfThere(sql, table);
    sql.Query("RENAME TABLE " + move_in);
  });
}

void Staging::Fenced(const std::function<void(mysql::SqlConnection&)>& work) const {
  mysql::SessionOptions options = kDdlSession;
  options.utc = true;
  const auto fence =
      mysql::SqlConnection::Open(ddl_applier_.target(), options, ddl_applier_.target().stop);
  const auto sql =
      mysql::SqlConnection::Open(ddl_applier_.target(), options, ddl_applier_.target().stop);
  applied_log_.WaitForLock(*sql, "'millrace_apply.staging'", ddl_applier_.target().stop);
  fence->Query("BEGIN");
  applied_log_.RequireCurrent(*fence);
  sql->Query("SET SESSION foreign_key_checks = 0");
  work(*sql);
}

}  // namespace millrace::apply
