#include "server/apply/ddl/ddl_applier.h"

#include <spdlog/spdlog.h>

#include "base/crypto.h"
#include "base/enum_names.h"
#include "base/wakeup.h"
#include "server/apply/ddl/ddl_mismatch.h"
#include "server/apply/ddl/ddl_policy.h"
#include "server/apply/ddl/ddl_session.h"
#include "server/apply/ddl/working_tables.h"
#include "server/apply/target/target_table.h"

namespace millrace::apply {
namespace {

constexpr std::chrono::milliseconds kPollInterval{200};

// The second column of the answer, or "" if the table or database does not exist.
std::string Show(mysql::SqlConnection& sql, const std::string& query) {
  const std::optional<std::vector<SqlRow>> rows = TryQuery(sql, query);
  return rows ? rows->at(0).at(1) : "";
}

// A hash that changes when the statement takes effect, unless running it twice does no harm.
std::string Fingerprint(mysql::SqlConnection& sql, const DdlPlan& plan) {
  std::string state;
  if (!plan.summary.database.empty()) {
    state = Show(sql, "SHOW CREATE DATABASE " + QuoteName(plan.summary.database));
  }
  for (const tsdb::TableName& table : plan.summary.tables) {
    std::string text = Show(sql, "SHOW CREATE TABLE " + QuoteTable(table));
    // A crash of the target may lower the counter.
    if (const size_t counter = text.rfind(" AUTO_INCREMENT="); counter != std::string::npos) {
      text.erase(counter, text.find(' ', counter + 1) - counter);
    }
    state += Sha256(text);
    if (plan.may_only_move_rows) state += Show(sql, "CHECKSUM TABLE " + QuoteTable(table));
  }
  return ToHex(Sha256(state));
}

}  // namespace

std::string DdlApplier::IdOfPart(const std::string& id, size_t part) {
  return part == 0 ? id : ToHex(Sha256(fmt::format("{}/{}", id, part))).substr(0, id.size());
}

DdlApplier::DdlApplier(config::MysqlSettings target, const Mapping& mapping,
                       const AppliedLog& applied_log, DdlPolicy policy)
    : target_(std::move(target)), mapping_(mapping), applied_log_(applied_log), policy_(policy) {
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
  const std::vector<DdlPlan> parts = SplitByScope(entry, PlanDdl(entry, mapping_));
  if (parts.empty()) {
    spdlog::info("left out the DDL at {}:{}, since {}", entry.file, entry.offset,
                 entry.table.empty()
                     ? fmt::format("the database {} is outside the filter", entry.database)
                     : "it concerns a view, or a table outside the filter");
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string part_id = IdOfPart(id, i);
    Settle(entry, part_id, parts[i].statement.sql, stop,
           [&](mysql::SqlConnection& sql, Status status) {
             return Step(sql, entry, parts[i], part_id, std::move(status));
           });
  }
}

bool DdlApplier::Ask(const client::Entry& entry, const std::string& id, const std::string& what,
                     const std::string& reason, const std::stop_token& stop) {
  const Status answer =
      Settle(entry, id, what, stop, [&](mysql::SqlConnection& sql, Status status) {
        if (status.state != DdlState::kNew &&
            (status.state != DdlState::kWaiting || policy_ != DdlPolicy::kAll))
          return status;
        status = {policy_ == DdlPolicy::kAll ? DdlState::kApproved : DdlState::kWaiting, reason};
        Store(sql, entry, what, id, status);
        return status;
      });
  return answer.state != DdlState::kSkipped;
}

DdlApplier::Status DdlApplier::Settle(
    const client::Entry& entry, const std::string& id, const std::string& text,
    const std::stop_token& stop,
    const std::function<Status(mysql::SqlConnection&, Status)>& step) try {
  std::string told;
  for (;;) {
    // Each try gets a new connection, since RunDdl changes the session to match the source's.
    const std::unique_ptr<mysql::SqlConnection> sql =
        mysql::SqlConnection::Open(target_, kDdlSession, target_.stop);
    applied_log_.WaitForLock(*sql, fmt::format("'millrace_apply.{}'", id), stop);
    Status status;
    for (const SqlRow& row : sql->Query(
             "SELECT state, reason, fingerprint FROM millrace_apply.statements" + WhereId(id))) {
      status = {ParseEnum<DdlState>(row.at(0)).value(), row.at(1), row.at(2)};
    }
    status = step(*sql, std::move(status));
    paused_ = status.state == DdlState::kWaiting;
    if (!paused_) return status;
    if (std::exchange(told, status.reason) != status.reason) {
      spdlog::warn("paused at {}:{}, since {}: {}", entry.file, entry.offset, status.reason, text);
      spdlog::warn(
          "to go on, run `millrace apply --target URL --approve {0}`, or `--skip {0}` once the "
          "target is as it should be",
          id);
    }
    while (FindsRow(
        *sql, "SELECT 1 FROM millrace_apply.statements" + WhereId(id) + " AND state = 'waiting'")) {
      if (Wakeup().WaitFor(stop, kPollInterval)) continue;
      paused_ = false;
      Fail(ErrorKind::kCancelled, "stopped");
    }
  }
} catch (const mysql::ServerError& error) {
  throw TargetError(target_, error);
}

DdlApplier::Status DdlApplier::Step(mysql::SqlConnection& sql, const client::Entry& entry,
                                    const DdlPlan& plan, const std::string& id, Status status) {
  if (status.state == DdlState::kDone) return status;
  const std::string& text = plan.statement.sql;
  WorkingTables working(sql);
  if (status.state == DdlState::kSkipped) {
    working.Forget(plan);
    Store(sql, entry, text, id, status, working.PrepareUpdate());
    return status;
  }
  const std::optional<DdlPlan> fitted = FitToTarget(sql, entry, mapping_, plan);
  // A snapshot's CREATE TABLE may find its table there, which must then suit the rows.
  if (!fitted && plan.role != SnapshotRole::kLoaded) return {DdlState::kDone};
  // A statement that the target has refused stays held. Any other is judged again, by this run's
  // options.
  if (fitted && status.state == DdlState::kWaiting && !status.fingerprint.empty()) return status;
  if (status.state == DdlState::kNew || status.state == DdlState::kWaiting) {
    Status held{DdlState::kWaiting, fitted ? Objection(sql, entry, *fitted) : ""};
    if (const std::string mismatch = FindMismatch(fitted.value_or(plan), sql); !mismatch.empty())
      held.reason += (held.reason.empty() ? "" : ", and ") + mismatch;
    if (!held.reason.empty()) {
      if (held != status) Store(sql, entry, text, id, held);
      return held;
    }
  }
  if (!fitted) return {DdlState::kDone};
  const std::string fingerprint = Fingerprint(sql, plan);
  if (status.state != DdlState::kStarted || fingerprint == status.fingerprint) {
    Store(sql, entry, text, id, {DdlState::kStarted, "", fingerprint});
    if (const std::optional<std::string> refusal = RunDdl(*fitted, sql)) {
      status = {DdlState::kWaiting, *refusal, fingerprint};
      Store(sql, entry, text, id, status);
      return status;
    }
  }
  working.Follow(entry, mapping_, *fitted);
  Store(sql, entry, text, id, {DdlState::kDone}, working.PrepareUpdate());
  spdlog::info("applied the DDL at {}:{}, on {}{}{}", entry.file, entry.offset, entry.database,
               entry.table.empty() ? "" : ".", entry.table);
  return {DdlState::kDone};
}

std::string DdlApplier::Objection(mysql::SqlConnection& sql, const client::Entry& entry,
                                  const DdlPlan& plan) const {
  if (!plan.obstacle.empty()) return plan.obstacle;
  if (std::string obstacle = ShadowObstacle(entry, mapping_, plan); !obstacle.empty())
    return obstacle;
  if (policy_ == DdlPolicy::kLossless) return LossOf(sql, entry, plan).value_or("");
  return policy_ == DdlPolicy::kAll || IsAdditive(plan) ? "" : "it does more than add";
}

void DdlApplier::Store(mysql::SqlConnection& sql, const client::Entry& entry,
                       const std::string& text, const std::string& id, const Status& status,
                       const std::vector<std::string>& updates) const {
  sql.Query("BEGIN");
  applied_log_.RequireCurrent(sql);
  sql.Query(fmt::format(
      "REPLACE INTO millrace_apply.statements VALUES ({}, '{}', '{}', {}, {}, {}, '{}')",
      applied_log_.name_literal(), id, NameOf(status.state),
      QuoteText(fmt::format("{}:{}", entry.file, entry.offset)), QuoteText(text),
      QuoteText(status.reason), status.fingerprint));
  for (const std::string& update : updates) sql.Query(update);
  sql.Query("COMMIT");
}

}  // namespace millrace::apply
