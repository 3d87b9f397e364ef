#include "server/apply/records.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "proto/byte_reader.h"
#include "proto/crypto.h"
#include "proto/exact.h"
#include "server/source/server_error.h"

namespace millrace::apply {
namespace {

constexpr int kRecordsFormat = 1;
constexpr std::string_view kLoadOrigin = "snapshot:";
constexpr int kDuplicateKey = 1062;
constexpr std::string_view kWayOut =
    "load the target again, delete this applier's rows from millrace_apply.applied, and set its "
    "cursor with `millrace cursor set`";

constexpr const char* kCreateRecords =
    "CREATE DATABASE IF NOT EXISTS millrace_apply;"
    "CREATE TABLE IF NOT EXISTS millrace_apply.appliers (name VARBINARY(300) PRIMARY KEY, "
    "format INT NOT NULL, client_id SMALLINT NOT NULL, epoch BIGINT UNSIGNED NOT NULL) ENGINE = "
    "InnoDB;"
    "CREATE TABLE IF NOT EXISTS millrace_apply.applied (applier VARBINARY(300), "
    "origin VARBINARY(600), first BIGINT UNSIGNED NOT NULL, last BIGINT UNSIGNED, "
    "newest BIGINT NOT NULL, PRIMARY KEY (applier, origin, last)) ENGINE = InnoDB;"
    "CREATE TABLE IF NOT EXISTS millrace_apply.statements (applier VARBINARY(300), id CHAR(12), "
    "state VARCHAR(10) NOT NULL, position TEXT, statement LONGTEXT, reason TEXT, "
    "fingerprint CHAR(64), PRIMARY KEY (applier, id)) ENGINE = InnoDB CHARACTER SET utf8mb4";

// Empty for an origin with GTIDs.
std::string ServerOf(const std::string& origin) {
  return origin.starts_with(exact::kFileOrigin) ? origin.substr(0, origin.find('/')) : "";
}

template <typename Integer>
Integer StoredNumber(const std::string& text) {
  const std::optional<Integer> number = ParseInteger<Integer>(text);
  if (!number) Fail(ErrorKind::kCorrupt, "a row in {} is damaged", kRecordsDatabase);
  return *number;
}

}  // namespace

Range RangeOf(const client::Unit& unit) {
  const client::Identity& identity = unit.identity();
  return {identity.origin, identity.first, identity.number, unit.time_ms() / 1000};
}

Records::Records(const config::SourceSettings& target, const std::string& destination,
                 std::optional<int16_t> client_id)
    : name_(
          tsdb::SqlBytes(client_id ? fmt::format("{}/{}", destination, *client_id) : destination)),
      client_id_(client_id),
      session_(target) {}

int16_t Records::Open() {
  // Far from the ids of Canal's clients, and different for each target.
  constexpr uint32_t kFirstOwnId = 20000;
  const uint32_t random =
      kFirstOwnId + ByteReader(RandomBytes(4)).U32() % (INT16_MAX - kFirstOwnId);
  int16_t id = 0;
  const std::lock_guard lock(session_mutex_);
  session_.Use([&](source::SqlConnection& sql) {
    if (sql.Query("SELECT 1 FROM information_schema.tables WHERE table_schema = 'millrace_apply' "
                  "AND table_name = 'statements'")
            .empty()) {
      sql.Execute(kCreateRecords);
    }
    sql.Execute(fmt::format("INSERT IGNORE INTO millrace_apply.appliers VALUES ({}, {}, {}, 0)",
                            name_, kRecordsFormat,
                            client_id_.value_or(static_cast<int16_t>(random))));
    const source::SqlConnection::Row row =
        sql.Query(
               "SELECT format, client_id, @@innodb_flush_log_at_trx_commit FROM "
               "millrace_apply.appliers WHERE name = " +
               name_)
            .at(0);
    if (row.at(0) != std::to_string(kRecordsFormat)) {
      Fail(ErrorKind::kRefused,
           "the records in {} have format {}, and this release reads format {}", kRecordsDatabase,
           row.at(0), kRecordsFormat);
    }
    id = StoredNumber<int16_t>(row.at(1));
    if (row.at(2) != "1") {
      spdlog::warn(
          "the target's innodb_flush_log_at_trx_commit is {}, so its crash can lose what was "
          "acknowledged",
          row.at(2));
    }
  });
  return id;
}

void Records::TakeOver(bool is_elected) {
  const std::lock_guard session_lock(session_mutex_);
  std::vector<source::SqlConnection::Row> rows;
  session_.Use([&](source::SqlConnection& sql) {
    if (is_elected || epoch_ == 0) {
      epoch_ = sql.Execute(
          "UPDATE millrace_apply.appliers SET epoch = LAST_INSERT_ID(epoch + 1) WHERE name = " +
              name_,
          "LAST_INSERT_ID()");
    } else if (sql.Execute(fmt::format("UPDATE millrace_apply.appliers SET epoch = epoch WHERE "
                                       "name = {} AND epoch = {}",
                                       name_, epoch_.load())) == 0) {
      FailDeposed();
    }
    rows = sql.Query(
        "SELECT origin, first, last, newest FROM millrace_apply.applied WHERE applier = " + name_);
  });
  const std::lock_guard lock(mutex_);
  applied_ = {};
  servers_.clear();
  for (const source::SqlConnection::Row& row : rows) {
    applied_.Add({row.at(0), StoredNumber<uint64_t>(row.at(1)), StoredNumber<uint64_t>(row.at(2)),
                  StoredNumber<int64_t>(row.at(3))});
    if (std::string server = ServerOf(row.at(0)); !server.empty())
      servers_.insert(std::move(server));
  }
  found_ = applied_;
  uncompacted_ = rows.size() > applied_.ranges().size() ? applied_ : AppliedSet();
}

void Records::RequireSameHistory(const client::Unit& unit) {
  const Range own = RangeOf(unit);
  const std::lock_guard lock(mutex_);
  if (const std::string server = ServerOf(own.origin);
      !server.empty() && !servers_.empty() && !servers_.contains(server)) {
    Fail(ErrorKind::kRefused,
         "the source is another server and has no GTIDs, so what was applied cannot be told; {}",
         kWayOut);
  }
  if (found_.Contradicts(own)) {
    Fail(ErrorKind::kRefused,
         "the transaction {}:{} is newer than those that were applied under its number or later "
         "ones, so the source's binlog was reset; {}",
         own.origin, own.last, kWayOut);
  }
}

bool Records::Has(const client::Unit& unit) {
  const std::lock_guard lock(mutex_);
  return applied_.Find(unit.identity().origin, unit.identity().number).has_value();
}

void Records::FailDeposed() const {
  Fail(ErrorKind::kRefused,
       "another `millrace apply` has taken over this destination on the target; run one, or give "
       "each its own --client-id");
}

void Records::RequireCurrent(source::SqlConnection& sql) const {
  if (sql.Query(fmt::format("SELECT 1 FROM millrace_apply.appliers WHERE name = {} AND epoch = {} "
                            "LOCK IN SHARE MODE",
                            name_, epoch_.load()))
          .empty()) {
    FailDeposed();
  }
}

bool Records::Begin(source::SqlConnection& sql, const AppliedSet& ranges) try {
  std::vector<std::string> rows;
  for (const Range& range : ranges.ranges()) {
    rows.push_back(fmt::format("SELECT {} o, {} f, {} l, {} n", tsdb::SqlBytes(range.origin),
                               range.first, range.last, range.newest));
  }
  const int64_t count =
      sql.Execute(fmt::format("BEGIN; INSERT INTO millrace_apply.applied SELECT name, o, f, l, n "
                              "FROM millrace_apply.appliers, "
                              "({}) ranges WHERE name = {} AND epoch = {} LOCK IN SHARE MODE",
                              Join(rows, " UNION ALL "), name_, epoch_.load()));
  if (count != std::ssize(rows)) FailDeposed();
  return true;
} catch (const source::ServerError& error) {
  if (error.code() != kDuplicateKey) throw;
  RequireCurrent(sql);
  sql.Execute("ROLLBACK");
  return false;
}

void Records::Confirm(const AppliedSet& ranges) {
  const std::lock_guard lock(mutex_);
  for (const Range& range : ranges.ranges()) {
    applied_.Add(range);
    uncompacted_.Add(range);
    if (std::string server = ServerOf(range.origin); !server.empty())
      servers_.insert(std::move(server));
  }
}

// It is written down with the next range that it touches. A write of its own would come back as
// another such transaction where the target is the source.
void Records::PassOver(const client::Unit& unit) {
  const std::lock_guard lock(mutex_);
  Range range = RangeOf(unit);
  range.newest = 0;  // Its time must not hide a reset.
  applied_.Add(std::move(range));
}

// The row of a transaction under way ends in a number that no confirmed range has, so it stays.
void Records::Compact() {
  const std::lock_guard session_lock(session_mutex_);
  AppliedSet merged;
  {
    const std::lock_guard lock(mutex_);
    for (const Range& range : std::exchange(uncompacted_, {}).ranges())
      merged.Add(*applied_.Find(range.origin, range.last));
  }
  for (const Range& range : merged.ranges()) {
    session_.Use([&](source::SqlConnection& sql) {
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
    ForgetOldLoads();
}

// A load has a new origin whenever its stream connects to the source. Only those that the server's
// buffer still holds can come again, and these are the latest.
void Records::ForgetOldLoads() {
  constexpr size_t kLoadsKept = 100;
  std::unique_lock lock(mutex_);
  std::vector<Range> ranges = applied_.ranges();
  std::ranges::sort(ranges, std::greater(), &Range::newest);
  std::set<std::string> kept;
  std::vector<std::string> old;
  for (const Range& range : ranges) {
    if (!range.origin.starts_with(kLoadOrigin) || kept.contains(range.origin)) continue;
    if (kept.size() < kLoadsKept) {
      kept.insert(range.origin);
    } else {
      applied_.Remove(range.origin);
      uncompacted_.Remove(range.origin);
      old.push_back(tsdb::SqlBytes(range.origin));
    }
  }
  lock.unlock();
  if (old.empty()) return;
  session_.Use([&](source::SqlConnection& sql) {
    sql.Execute(
        fmt::format("DELETE FROM millrace_apply.applied WHERE applier = {} AND origin IN ({})",
                    name_, Join(old, ",")));
  });
}

}  // namespace millrace::apply
