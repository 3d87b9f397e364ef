#include "server/apply/ddl/ddl_applier.h"

#include <spdlog/spdlog.h>

#include "base/crypto.h"
#include "base/enum_names.h"
#include "base/wakeup.h"
#include "server/apply/ddl/ddl_misfit.h"
#include "server/apply/ddl/ddl_policy.h"
#include "server/apply/ddl/ddl_scope.h"
#include "server/apply/ddl/ddl_session.h"
#include "server/apply/ddl/working_tables.h"
#include "server/apply/target/target_table.h"
#include "server/mysql/server_error.h"

namespace millrace::apply {
namespace {

constexpr std::chrono::milliseconds kDecisionLook{200};

// Nothing if the server says that there is no such thing.
std::optional<std::string> Show(mysql::SqlConnection& sql, const std::string& query) try {
  return sql.Query(query).at(0).at(1);
} catch (const mysql::ServerError& error) {
  if (error.transient()) throw;
  return std::nullopt;
}

// It changes when the statement takes effect, unless running that twice does no harm.
std::string Fingerprint(mysql::SqlConnection& sql, const DdlPlan& plan) {
  std::string state;
  if (!plan.summary.database.empty()) {
    state = Show(sql, "SHOW CREATE DATABASE " + QuoteName(plan.summary.database)).value_or("");
  }
  for (const tsdb::TableName& table : plan.summary.tables) {
    std::string text = Show(sql, "SHOW CREATE TABLE " + QuoteTable(table)).value_or("");
    // A crash of the target may lower the counter.
    if (const size_t counter = text.rfind(" AUTO_INCREMENT="); counter != std::string::npos) {
      text.erase(counter, text.find(' ', counter + 1) - counter);
    }
    state += Sha256(text);
    if (plan.may_only_move_rows)
      state += Show(sql, "CHECKSUM TABLE " + QuoteTable(table)).value_or("");
  }
  return ToHex(Sha256(state));
}

}  // namespace

std::string DdlApplier::IdOfPart(const std::string& id, size_t part) {
  return part == 0 ? id : ToHex(Sha256(fmt::format("{}/{}", id, part))).substr(0, id.size());
}

DdlApplier::DdlApplier(config::MysqlSettings target, const Mapping& mapping,
                       const AppliedLog& records, DdlPolicy policy)
    : target_(std::move(target)), mapping_(mapping), applied_log_(records), policy_(policy) {
  target_.reply_timeout = kLongestStatement;
}

std::string DdlApplier::WhereId(const std::string& id) const {
  return fmt::format(" WHERE applier = {} AND id = {}", applied_log_.name_literal(), QuoteText(id));
}

std::string DdlApplier::ForgetSql(const std::string& id) const {
  std::vector<std::string> ids(kMostDdlParts);
  for (size_t part = 0; part < ids.size(); ++part) ids[part] = QuoteText(IdOfPart(id, part));
  return fmt::format("DELETE FROM millrace_apply.statements WHERE applier = {} AND id IN ({})",
                     applied_log_.name_literal(), Join(ids, ", "));
}

void DdlApplier::Apply(const client::Entry& entry, const std::string& id,
                       const std::stop_token& stop) {
  const std::vector<DdlPart> parts = SplitByScope(entry, PlanDdl(entry, mapping_));
  if (parts.empty()) {
    spdlog::info("left out the DDL at {}:{}, since {}", entry.file, entry.offset,
                 entry.table.empty()
                     ? fmt::format("the database {} is outside the filter", entry.database)
                     : "it concerns a view, or a table outside the filter");
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string part_id = IdOfPart(id, i);
    Settle(entry, part_id, parts[i].plan.statement.sql, stop,
           [&](mysql::SqlConnection& sql, Note note) {
             return Step(sql, entry, parts[i], part_id, std::move(note));
           });
  }
}

bool DdlApplier::Ask(const client::Entry& entry, const std::string& id, const std::string& what,
                     const std::string& reason, const std::stop_token& stop) {
  const Note answer = Settle(entry, id, what, stop, [&](mysql::SqlConnection& sql, Note note) {
    if (note.state != DdlState::kNew &&
        (note.state != DdlState::kWaiting || policy_ != DdlPolicy::kAll))
      return note;
    note = {policy_ == DdlPolicy::kAll ? DdlState::kApproved : DdlState::kWaiting, reason};
    Store(sql, entry, what, id, note);
    return note;
  });
  return answer.state != DdlState::kSkipped;
}

DdlApplier::Note DdlApplier::Settle(
    const client::Entry& entry, const std::string& id, const std::string& text,
    const std::stop_token& stop, const std::function<Note(mysql::SqlConnection&, Note)>& step) try {
  std::string told;
  for (;;) {
    // A connection of its own, with the source's session, which takes one statement at a time.
    const std::unique_ptr<mysql::SqlConnection> sql =
        mysql::SqlConnection::Open(target_, kDdlSession);
    // A run that was killed may have left its statement running, and holds this until that ends.
    const std::string lock = fmt::format("SELECT GET_LOCK('millrace_apply.{}', 1)", id);
    while (sql->Query(lock).at(0).at(0) != "1") {
      if (stop.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
    }
    Note note;
    for (const mysql::SqlConnection::Row& row : sql->Query(
             "SELECT state, reason, fingerprint FROM millrace_apply.statements" + WhereId(id))) {
      note = {ParseEnum<DdlState>(row.at(0)).value(), row.at(1), row.at(2)};
    }
    note = step(*sql, std::move(note));
    paused_ = note.state == DdlState::kWaiting;
    if (!paused_) return note;
    if (std::exchange(told, note.reason) != note.reason) {
      spdlog::warn("paused at {}:{}, since {}: {}", entry.file, entry.offset, note.reason, text);
      spdlog::warn(
          "to go on, run `millrace apply --target URL --approve {0}`, or `--skip {0}` once the "
          "target is as it should be",
          id);
    }
    while (!sql->Query("SELECT 1 FROM millrace_apply.statements" + WhereId(id) +
                       " AND state = 'waiting'")
                .empty()) {
      if (Wakeup().WaitFor(stop, kDecisionLook)) continue;
      paused_ = false;
      Fail(ErrorKind::kCancelled, "stopped");
    }
  }
} catch (const mysql::ServerError&) {
  FailOnTarget("the target " + target_.address().ToString());
}

DdlApplier::Note DdlApplier::Step(mysql::SqlConnection& sql, const client::Entry& entry,
                                  const DdlPart& part, const std::string& id, Note note) {
  if (note.state == DdlState::kDone) return note;
  const std::string& text = part.plan.statement.sql;
  WorkingTables working(sql);
  if (note.state == DdlState::kSkipped) {
    working.Forget(part.plan);
    Store(sql, entry, text, id, note, working.PrepareUpdate());
    return note;
  }
  const std::optional<DdlPlan> fitted = FitToTarget(sql, entry, mapping_, part.plan);
  // A snapshot's CREATE TABLE may find its table there, which must then suit the rows.
  if (!fitted && part.plan.role != SnapshotRole::kLoaded) return {DdlState::kDone};
  // One that has failed stays held; any other is judged by this run's options.
  if (fitted && note.state == DdlState::kWaiting && !note.fingerprint.empty()) return note;
  if (note.state == DdlState::kNew || note.state == DdlState::kWaiting) {
    Note held{DdlState::kWaiting, fitted ? Objection(sql, entry, {*fitted, part.moves_out}) : ""};
    if (const std::string misfit = FindMisfit(fitted.value_or(part.plan), sql); !misfit.empty())
      held.reason += (held.reason.empty() ? "" : ", and ") + misfit;
    if (!held.reason.empty()) {
      if (held != note) Store(sql, entry, text, id, held);
      return held;
    }
  }
  if (!fitted) return {DdlState::kDone};
  const std::string fingerprint = Fingerprint(sql, part.plan);
  if (note.state != DdlState::kStarted || fingerprint == note.fingerprint) {
    Store(sql, entry, text, id, {DdlState::kStarted, "", fingerprint});
    if (const std::optional<std::string> refusal = RunDdl(*fitted, sql)) {
      note = {DdlState::kWaiting, *refusal, fingerprint};
      Store(sql, entry, text, id, note);
      return note;
    }
  }
  working.Follow(entry, mapping_, *fitted);
  Store(sql, entry, text, id, {DdlState::kDone}, working.PrepareUpdate());
  spdlog::info("applied the DDL at {}:{}, on {}{}{}", entry.file, entry.offset, entry.database,
               entry.table.empty() ? "" : ".", entry.table);
  return {DdlState::kDone};
}

std::string DdlApplier::Objection(mysql::SqlConnection& sql, const client::Entry& entry,
                                  const DdlPart& part) const {
  if (!part.plan.obstacle.empty()) return part.plan.obstacle;
  if (std::string obstacle = ShadowObstacle(entry, mapping_, part.plan); !obstacle.empty())
    return obstacle;
  if (policy_ == DdlPolicy::kLossless) return LossOf(sql, entry, part).value_or("");
  return policy_ == DdlPolicy::kAll || IsAdditive(part.plan) ? "" : "it does more than add";
}

void DdlApplier::Store(mysql::SqlConnection& sql, const client::Entry& entry,
                       const std::string& text, const std::string& id, const Note& note,
                       const std::vector<std::string>& updates) const {
  sql.Query("BEGIN");
  applied_log_.RequireCurrent(sql);
  sql.Query(fmt::format(
      "REPLACE INTO millrace_apply.statements VALUES ({}, '{}', '{}', {}, {}, {}, '{}')",
      applied_log_.name_literal(), id, NameOf(note.state),
      sql.Quote(fmt::format("{}:{}", entry.file, entry.offset)), sql.Quote(text),
      sql.Quote(note.reason), note.fingerprint));
  for (const std::string& update : updates) sql.Query(update);
  sql.Query("COMMIT");
}

}  // namespace millrace::apply
