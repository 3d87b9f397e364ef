#include "server/apply/records/applied_log.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/crypto.h"
#include "proto/exact.h"

namespace millrace::apply {
namespace {

constexpr int kDuplicateKey = 1062;

// Empty for an origin with GTIDs.
std::string ServerOf(const std::string& origin) {
  return origin.starts_with(exact::kFileOrigin) ? origin.substr(0, origin.find('/')) : "";
}

std::string HashedId(const std::string& name_literal, const std::string& place) {
  constexpr size_t kIdBytes = 6;
  return ToHex(Sha256(name_literal + "/" + place).substr(0, kIdBytes));
}

}  // namespace

Range RangeOf(const client::Unit& unit) {
  const client::Identity& identity = unit.identity();
  return {identity.origin, identity.first, identity.number, unit.time_ms() / 1000};
}

AppliedLog::AppliedLog(const config::MysqlSettings& target, std::string destination,
                       std::optional<int16_t> client_id)
    : destination_(std::move(destination)), client_id_(client_id), session_(target) {}

int16_t AppliedLog::Open() {
  int16_t id = 0;
  const MutexLock lock(session_mutex_);
  session_.Use([&](mysql::SqlConnection& sql) REQUIRES(session_mutex_) {
    id = OpenRecord(sql, destination_, client_id_);
    receipts_.Open(sql, destination_, id);
    const std::string flush = sql.Value("@@innodb_flush_log_at_trx_commit");
    if (flush != "1") {
      spdlog::warn(
          "the target's innodb_flush_log_at_trx_commit is {}, so its crash can lose what was "
          "acknowledged",
          flush);
    }
  });
  name_ = tsdb::SqlBytes(RecordName(destination_, id));
  start_over_advice_ = WayToStartOver(RecordName(destination_, id), id);
  run_sessions_ = std::make_unique<RunSessions>(name_);
  return id;
}

// Between its tries it looks for abandoned sessions. The waits grow, since a run that is alive
// takes new locks between two tries, and may need long to commit.
void AppliedLog::Fence(mysql::SqlConnection& sql, bool is_elected) {
  const auto set_wait = [&sql](int seconds) {
    sql.Execute(fmt::format("SET SESSION innodb_lock_wait_timeout = {}", seconds));
  };
  const std::string update =
      is_elected || epoch_ == 0
          ? "LAST_INSERT_ID(epoch + 1) WHERE applier = " + name_
          : fmt::format("LAST_INSERT_ID(epoch) WHERE applier = {} AND epoch = {}", name_,
                        epoch_.load());
  for (int seconds = 1;; seconds *= 2) {
    set_wait(seconds);
    try {
      const int64_t epoch = sql.Execute("UPDATE millrace_apply.epochs SET epoch = " + update,
                                        "IF(ROW_COUNT() > 0, LAST_INSERT_ID(), 0)");
      if (epoch == 0) FailDeposed();
      epoch_ = epoch;
      return set_wait(mysql::kRowLockSeconds);
    } catch (const mysql::ServerError& error) {
      if (!error.is_lock_timeout() || 2 * seconds > mysql::kRowLockSeconds) throw;
    }
    run_sessions_->EndAbandoned(sql);
  }
}

void AppliedLog::TakeOver(bool is_elected) {
  const MutexLock session_lock(session_mutex_);
  std::vector<Range> rows;
  session_.Use([&](mysql::SqlConnection& sql) REQUIRES(session_mutex_) {
    Fence(sql, is_elected);
    rows = ReadRanges(sql, name_);
    found_statements_.clear();
    for (const SqlRow& row :
         sql.Query("SELECT id FROM millrace_apply.statements WHERE applier = " + name_))
      found_statements_.insert(row.at(0));
  });
  const MutexLock lock(mutex_);
  applied_ = {};
  servers_.clear();
  for (const Range& range : rows) {
    applied_.Add(range);
    if (std::string server = ServerOf(range.origin); !server.empty())
      servers_.insert(std::move(server));
  }
  found_ = applied_;
  uncompacted_ = rows.size() > applied_.ranges().size() ? applied_ : AppliedSet();
}

void AppliedLog::RequireOwnCursor(const Subscribed& subscribed) {
  const MutexLock lock(session_mutex_);
  session_.Use([&](mysql::SqlConnection& sql)
                   REQUIRES(session_mutex_) { receipts_.Adopt(sql, subscribed); });
}

void AppliedLog::RequireSameHistory(const client::Unit& unit) {
  const Range own = RangeOf(unit);
  const MutexLock lock(mutex_);
  if (const std::string server = ServerOf(own.origin);
      !server.empty() && !servers_.empty() && !servers_.contains(server)) {
    Fail(ErrorKind::kRefused,
         "the source is another server and has no GTIDs, so what was applied cannot be told; {}",
         start_over_advice_);
  }
  if (found_.Contradicts(own)) {
    Fail(ErrorKind::kRefused,
         "the transaction {}:{} is newer than those that were applied under its number or later "
         "ones, so the source's binlog was reset; {}",
         own.origin, own.last, start_over_advice_);
  }
}

bool AppliedLog::IsRepeat(const client::Unit& unit) {
  const Range own = RangeOf(unit);
  const MutexLock lock(mutex_);
  // A unit that was only passed over may have no row on the target, so no receipt may name it.
  if (found_.Find(own.origin, own.last)) receipts_.Note(own);
  return applied_.Find(own.origin, own.last).has_value();
}

void AppliedLog::FailDeposed() const {
  Fail(ErrorKind::kRefused,
       "another `millrace apply` has taken over this destination on the target, or --forget has "
       "removed its record; run one, or give each its own --client-id");
}

void AppliedLog::RequireEpoch(mysql::SqlConnection& sql, std::string_view locking) const {
  if (!FindsRow(sql, fmt::format(
                         "SELECT 1 FROM millrace_apply.epochs WHERE applier = {} AND epoch = {} {}",
                         name_, epoch_.load(), locking))) {
    FailDeposed();
  }
}

void AppliedLog::RequireCurrent(mysql::SqlConnection& sql) const {
  run_sessions_->Add(sql);
  RequireEpoch(sql, "LOCK IN SHARE MODE");
}

void AppliedLog::WaitForLock(mysql::SqlConnection& sql, const std::string& name,
                             const std::stop_token& stop) const {
  run_sessions_->Add(sql);
  while (sql.Value(fmt::format("GET_LOCK({}, 1)", name)) != "1") {
    if (stop.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
    EndAbandonedSessions(sql);
  }
  // A successor may have ended the session that holds this run's fence, and done this work itself.
  RequireEpoch(sql);
}

void AppliedLog::EndAbandonedSessions(mysql::SqlConnection& sql) const {
  RequireEpoch(sql);  // A deposed run must leave its successor alone.
  run_sessions_->EndAbandoned(sql);
}

// If the applier had chosen its own client id, format 1 hashed only the destination. Such an id is
// kept, since an operator may have noted it, and a running statement holds a lock of that name.
std::string AppliedLog::StatementId(const std::string& place) {
  std::string id = HashedId(name_, place);
  const std::string old_id = HashedId(tsdb::SqlBytes(destination_), place);
  const MutexLock lock(session_mutex_);
  if (!found_statements_.contains(old_id)) return id;
  // If both ids have a row, the one with the more advanced state is kept.
  session_.Use([&](mysql::SqlConnection& sql) REQUIRES(session_mutex_) {
    const std::string both =
        fmt::format("FROM millrace_apply.statements WHERE applier = {} AND id IN ({}, {})", name_,
                    QuoteText(id), QuoteText(old_id));
    sql.Execute("BEGIN");
    RequireCurrent(sql);
    for (const SqlRow& row : sql.Query(fmt::format(
             "SELECT id {} ORDER BY FIELD(state, 'approved', 'started', 'skipped', 'done') DESC "
             "LIMIT 1",
             both)))
      id = row.at(0);
    sql.Execute(fmt::format("DELETE {} AND id <> {}; COMMIT", both, QuoteText(id)));
  });
  return id;
}

bool AppliedLog::Begin(mysql::SqlConnection& sql, const AppliedSet& ranges) try {
  receipts_.RequireNoLoss();
  run_sessions_->Add(sql);
  std::vector<std::string> rows;
  for (const Range& range : ranges.ranges()) {
    rows.push_back(fmt::format("SELECT {} o, {} f, {} l, {} n", tsdb::SqlBytes(range.origin),
                               range.first, range.last, range.newest));
  }
  const int64_t count = sql.Execute(
      fmt::format("BEGIN; INSERT INTO millrace_apply.applied SELECT applier, o, f, l, n "
                  "FROM millrace_apply.epochs, "
                  "({}) ranges WHERE applier = {} AND epoch = {} LOCK IN SHARE MODE",
                  Join(rows, " UNION ALL "), name_, epoch_.load()));
  if (count != std::ssize(rows)) FailDeposed();
  return true;
} catch (const mysql::ServerError& error) {
  if (error.code() != kDuplicateKey) throw;
  RequireCurrent(sql);
  sql.Execute("ROLLBACK");
  return false;
}

void AppliedLog::Confirm(const AppliedSet& ranges) {
  const MutexLock lock(mutex_);
  for (const Range& range : ranges.ranges()) {
    applied_.Add(range);
    uncompacted_.Add(range);
    if (std::string server = ServerOf(range.origin); !server.empty())
      servers_.insert(std::move(server));
  }
  receipts_.Note(ranges.ranges().back());
}

// The unit is stored later, with the next adjacent range. If the target is also the source, a write
// of its own would come back as another unit to pass over, without end.
void AppliedLog::PassOver(const client::Unit& unit) {
  const MutexLock lock(mutex_);
  Range range = RangeOf(unit);
  range.newest = 0;  // Its time must not hide a reset.
  applied_.Add(std::move(range));
}

// Compaction cannot delete the row of an unconfirmed transaction: no confirmed range has its
// number.
void AppliedLog::Compact() {
  const MutexLock session_lock(session_mutex_);
  // Check for lost commits first, since a merged range would hide them. If a later run has taken
  // over, the check is left to that run.
  session_.Use([this](mysql::SqlConnection& sql) REQUIRES(session_mutex_) {
    if (!FindsRow(sql, fmt::format(
                           "SELECT 1 FROM millrace_apply.epochs WHERE applier = {} AND epoch > {}",
                           name_, epoch_.load())))
      receipts_.RequireKept(sql);
  });
  AppliedSet merged;
  {
    const MutexLock lock(mutex_);
    for (const Range& range : std::exchange(uncompacted_, {}).ranges())
      merged.Add(*applied_.Find(range.origin, range.last));
  }
  for (const Range& range : merged.ranges()) {
    session_.Use([&](mysql::SqlConnection& sql) REQUIRES(session_mutex_) {
      sql.Execute("BEGIN");
      RequireCurrent(sql);
      sql.Execute(
          fmt::format("DELETE FROM millrace_apply.applied WHERE applier = {0} AND origin = {1} AND "
                      "last BETWEEN {2} AND {3};"
                      "INSERT INTO millrace_apply.applied VALUES ({0}, {1}, {2}, {3}, {4}); COMMIT",
                      name_, tsdb::SqlBytes(range.origin), range.first, range.last, range.newest));
    });
  }
  if (std::ranges::any_of(merged.ranges(),
                          [](const Range& range) { return range.origin.starts_with(kLoadOrigin); }))
    ForgetOldSnapshots();
}

// A snapshot gets a new origin whenever its stream connects to the source. Only those still in the
// server's buffer can be delivered again, so only the latest origins are kept.
void AppliedLog::ForgetOldSnapshots() {
  constexpr size_t kSnapshotsKept = 100;
  MutexLock lock(mutex_);
  std::vector<Range> ranges = applied_.ranges();
  std::ranges::sort(ranges, std::greater(), &Range::newest);
  std::set<std::string> kept;
  std::vector<std::string> old;
  for (const Range& range : ranges) {
    if (!range.origin.starts_with(kLoadOrigin) || kept.contains(range.origin)) continue;
    if (kept.size() < kSnapshotsKept) {
      kept.insert(range.origin);
    } else {
      applied_.Remove(range.origin);
      uncompacted_.Remove(range.origin);
      old.push_back(tsdb::SqlBytes(range.origin));
    }
  }
  lock.unlock();
  if (old.empty()) return;
  session_.Use([&](mysql::SqlConnection& sql) REQUIRES(session_mutex_) {
    sql.Execute(
        fmt::format("DELETE FROM millrace_apply.applied WHERE applier = {} AND origin IN ({})",
                    name_, Join(old, ",")));
  });
}

}  // namespace millrace::apply
