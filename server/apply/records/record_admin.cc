#include "server/apply/records/record_admin.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/enum_names.h"
#include "base/text.h"
#include "server/apply/target/memory_tables.h"

namespace millrace::apply {
namespace {

// Returns an SQL literal. The record is hashed because a lock's name may have only 64 characters.
std::string RunningLockName(const std::string& record) {
  constexpr size_t kHashBytes = 16;
  return fmt::format("'millrace_apply.running.{}'", ToHex(Sha256(record).substr(0, kHashBytes)));
}

// The id of the connection that holds the lock, or "0".
std::string RunningConnection(mysql::SqlConnection& sql, const std::string& record) {
  return sql.Value(fmt::format("IFNULL(IS_USED_LOCK({}), 0)", RunningLockName(record)));
}

// All names of one record, as a list of SQL literals.
std::string NamesOfRecord(const std::vector<ApplierName>& appliers, const std::string& record) {
  std::vector<std::string> names;
  for (const ApplierName& applier : appliers) {
    if (applier.record() != record) continue;
    RequireKnownFormat(applier);
    names.push_back(tsdb::SqlBytes(applier.name));
  }
  return Join(names, ", ");
}

}  // namespace

std::vector<ApplierStatus> ListAppliers(const config::MysqlSettings& target) {
  std::vector<ApplierStatus> list;
  TargetSession(target).Use([&](mysql::SqlConnection& sql) {
    const std::vector<ApplierName> appliers = ReadApplierNames(sql);
    for (const ApplierName& applier : appliers) {
      if (std::ranges::count(list, applier.record(), &ApplierStatus::name) > 0) continue;
      ApplierStatus& status = list.emplace_back();
      status.name = applier.record();
      if (applier.format > 1) status.is_running = RunningConnection(sql, status.name) != "0";
      const std::string names = NamesOfRecord(appliers, status.name);
      for (Range& range : ReadRanges(sql, names)) status.applied.Add(std::move(range));
      for (const SqlRow& row : sql.Query(fmt::format(
               "SELECT id, state, position, statement, reason FROM millrace_apply.statements WHERE "
               "applier IN ({}) AND state NOT IN ('done', 'skipped') ORDER BY position",
               names))) {
        status.statements.push_back({row.at(0),
                                     ParseEnum<DdlState>(row.at(1)) == DdlState::kWaiting,
                                     row.at(2), row.at(3), row.at(4)});
      }
    }
  });
  return list;
}

std::string DecideStatement(const config::MysqlSettings& target, const std::string& id,
                            bool approved) {
  std::vector<SqlRow> rows;
  TargetSession(target).Use([&](mysql::SqlConnection& sql) {
    if (!HasRecordTable(sql, "statements")) return;
    const std::string held = fmt::format(" WHERE id = {} AND state = 'waiting'", QuoteText(id));
    sql.Execute("BEGIN");
    rows = sql.Query("SELECT statement FROM millrace_apply.statements" + held + " FOR UPDATE");
    sql.Execute(fmt::format("UPDATE millrace_apply.statements SET state = {}{}; COMMIT",
                            QuoteText(NameOf(approved ? DdlState::kApproved : DdlState::kSkipped)),
                            held));
  });
  if (rows.empty())
    Fail(ErrorKind::kRefused, "no statement {} is held; --status lists those that are", id);
  return rows.front().at(0);
}

ApplierName ForgetApplier(const config::MysqlSettings& target, const std::string& name) {
  ApplierName forgotten;
  TargetSession(target).Use([&](mysql::SqlConnection& sql) {
    const std::vector<ApplierName> appliers = ReadApplierNames(sql);
    const auto found = std::ranges::find_if(appliers, [&name](const ApplierName& applier) {
      return applier.name == name || applier.record() == name;
    });
    if (found == appliers.end())
      Fail(ErrorKind::kRefused, "the target has no applier {}; --status lists its appliers", name);
    forgotten = *found;
    const std::string record = forgotten.record();
    const std::string names = NamesOfRecord(appliers, record);
    // The target may take a moment to notice that an applier has ended.
    if (sql.Value(fmt::format("GET_LOCK({}, 1)", RunningLockName(record))) != "1") {
      Fail(ErrorKind::kRefused,
           "the applier {} is running; stop it and any that stand by, or if its machine is gone, "
           "run KILL {} on the target",
           record, RunningConnection(sql, record));
    }
    // Deleting the epochs first waits for commits that are under way, and prevents later ones.
    sql.Execute(
        fmt::format("BEGIN; DELETE FROM millrace_apply.appliers WHERE name IN ({})", names));
    for (const char* table : {"epochs", "applied", "statements", "journal"}) {
      if (HasRecordTable(sql, table))
        sql.Execute(
            fmt::format("DELETE FROM millrace_apply.{} WHERE applier IN ({})", table, names));
    }
    sql.Execute("COMMIT");
    std::vector<tsdb::TableName> leftovers = {RestartMarkerOf(record)};
    // A staging table does not show which applier owns it, so these go only with the last applier.
    if (ReadApplierNames(sql).empty()) {
      for (const SqlRow& row : sql.Query("SHOW TABLES FROM millrace_apply")) {
        if (row.at(0).starts_with("new_") || row.at(0).starts_with("old_"))
          leftovers.push_back({std::string(kRecordsDatabase), row.at(0)});
      }
    }
    for (const tsdb::TableName& table : leftovers) {
      if (HasTable(sql, table)) sql.Execute("DROP TABLE " + QuoteTable(table));
    }
  });
  return forgotten;
}

RunningLock::RunningLock(const config::MysqlSettings& target, const std::string& record,
                         std::stop_token stop)
    : target_(target), lock_(RunningLockName(record)), stop_(std::move(stop)) {}

void RunningLock::Renew() try {
  std::unique_ptr<mysql::SqlConnection> sql = std::move(connection_);
  if (!sql) sql = mysql::SqlConnection::Open(target_, {}, stop_);
  sql->Query(fmt::format("SELECT IF(IS_FREE_LOCK({0}), GET_LOCK({0}, 0), 0)", lock_));
  connection_ = std::move(sql);
} catch (const mysql::ServerError& error) {
  throw TargetError(target_, error);
}

}  // namespace millrace::apply
