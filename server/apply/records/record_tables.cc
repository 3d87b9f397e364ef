#include "server/apply/records/record_tables.h"

#include <algorithm>

#include "base/byte_reader.h"
#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"

namespace millrace::apply {
namespace {

constexpr int kRecordsFormat = 2;
// An applier of format 1 checks the format only at its start, but raises appliers.epoch whenever it
// is elected. It cannot raise this value, so it fails instead of misreading the records.
constexpr uint64_t kLastEpoch = UINT64_MAX;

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
constexpr const char* kCreateEpochs =
    "CREATE TABLE IF NOT EXISTS millrace_apply.epochs (applier VARBINARY(300) PRIMARY KEY, "
    "epoch BIGINT UNSIGNED NOT NULL) ENGINE = InnoDB";

template <typename Integer>
Integer StoredNumber(const std::string& text) {
  const std::optional<Integer> number = ParseNumber<Integer>(text);
  if (!number) Fail(ErrorKind::kCorrupt, "a row in {} is damaged", kRecordsDatabase);
  return *number;
}

std::vector<ApplierName> SelectAppliers(mysql::SqlConnection& sql, std::string_view clauses) {
  std::vector<ApplierName> appliers;
  for (const SqlRow& row : sql.Query(fmt::format(
           "SELECT name, client_id, format FROM millrace_apply.appliers {}", clauses))) {
    const std::string& name = row.at(0);
    appliers.push_back({name, name.substr(0, name.rfind("/" + row.at(1))),
                        StoredNumber<int16_t>(row.at(1)), StoredNumber<int>(row.at(2))});
  }
  return appliers;
}

// Does nothing if the name is taken.
void AddApplierName(mysql::SqlConnection& sql, const std::string& name, int16_t client_id) {
  sql.Execute(fmt::format("INSERT IGNORE INTO millrace_apply.appliers VALUES ({}, {}, {}, {})",
                          tsdb::SqlBytes(name), kRecordsFormat, client_id, kLastEpoch));
}

int16_t OwnClientId(mysql::SqlConnection& sql, const std::string& destination) {
  // Far from the ids of Canal's clients, and different for each target.
  constexpr uint32_t kFirstOwnId = 20000;
  for (;;) {
    const std::vector<ApplierName> appliers = SelectAppliers(sql, "");
    const auto own = std::ranges::find(appliers, destination, &ApplierName::name);
    if (own != appliers.end()) return own->client_id;
    const auto id = static_cast<int16_t>(kFirstOwnId + ByteReader(RandomBytes(4)).U32() %
                                                           (INT16_MAX - kFirstOwnId));
    if (std::ranges::count(appliers, RecordName(destination, id), &ApplierName::name) == 0)
      AddApplierName(sql, destination, id);
  }
}

// Merges what format 1 has recorded under `names` into one record. Statements keep their ids.
void MigrateRecords(mysql::SqlConnection& sql, const std::string& record, const std::string& names,
                    bool has_two_records) {
  AppliedSet applied;
  for (Range& range : ReadRanges(sql, names)) applied.Add(std::move(range));
  sql.Execute(fmt::format("DELETE FROM millrace_apply.applied WHERE applier IN ({})", names));
  for (const Range& range : applied.ranges()) {
    sql.Execute(fmt::format("INSERT INTO millrace_apply.applied VALUES ({}, {}, {}, {}, {})",
                            record, tsdb::SqlBytes(range.origin), range.first, range.last,
                            range.newest));
  }
  // One record may list as held a statement that the other has applied. Any statement that still
  // needs approval will be held again.
  if (has_two_records) {
    sql.Execute(fmt::format(
        "DELETE FROM millrace_apply.statements WHERE applier IN ({}) AND state = 'waiting'",
        names));
  }
  sql.Execute(fmt::format(
      "UPDATE millrace_apply.statements SET applier = {0} WHERE applier IN ({1});"
      "UPDATE millrace_apply.appliers SET format = {2}, epoch = {3} WHERE name IN ({1})",
      record, names, kRecordsFormat, kLastEpoch));
}

}  // namespace

std::string ApplierName::record() const { return RecordName(destination, client_id); }

std::string RecordName(std::string_view destination, int16_t client_id) {
  return fmt::format("{}/{}", destination, client_id);
}

bool HasRecordTable(tsdb::SqlSession& sql, std::string_view table) {
  return HasTable(sql, {std::string(kRecordsDatabase), std::string(table)});
}

std::vector<ApplierName> ReadApplierNames(mysql::SqlConnection& sql) {
  if (!HasRecordTable(sql, "statements")) return {};
  return SelectAppliers(sql, "ORDER BY name");
}

void RequireKnownFormat(const ApplierName& applier) {
  if (applier.format > kRecordsFormat) {
    Fail(ErrorKind::kRefused, "the records in {} have format {}, and this release reads format {}",
         kRecordsDatabase, applier.format, kRecordsFormat);
  }
}

std::vector<Range> ReadRanges(mysql::SqlConnection& sql, const std::string& names) {
  std::vector<Range> ranges;
  for (const SqlRow& row : sql.Query(fmt::format(
           "SELECT origin, first, last, newest FROM millrace_apply.applied WHERE applier IN ({})",
           names))) {
    ranges.push_back({row.at(0), StoredNumber<uint64_t>(row.at(1)),
                      StoredNumber<uint64_t>(row.at(2)), StoredNumber<int64_t>(row.at(3))});
  }
  return ranges;
}

int16_t OpenRecord(mysql::SqlConnection& sql, const std::string& destination,
                   std::optional<int16_t> client_id) {
  if (!HasRecordTable(sql, "statements")) sql.Execute(kCreateRecords);
  if (!HasRecordTable(sql, "epochs")) sql.Execute(kCreateEpochs);
  const int16_t id = client_id ? *client_id : OwnClientId(sql, destination);
  const std::string record = tsdb::SqlBytes(RecordName(destination, id));
  AddApplierName(sql, RecordName(destination, id), id);
  tsdb::InShortTransaction(sql, [&] {
    std::vector<std::string> names;
    int old_records = 0;
    // The lock waits for what an applier of format 1 is still committing.
    for (const ApplierName& applier :
         SelectAppliers(sql, fmt::format("WHERE name IN ({}, {}) AND client_id = {} FOR UPDATE",
                                         tsdb::SqlBytes(destination), record, id))) {
      RequireKnownFormat(applier);
      names.push_back(tsdb::SqlBytes(applier.name));
      old_records += applier.format < kRecordsFormat ? 1 : 0;
    }
    if (old_records > 0) MigrateRecords(sql, record, Join(names, ", "), old_records > 1);
    sql.Execute(fmt::format("INSERT IGNORE INTO millrace_apply.epochs VALUES ({}, 0)", record));
  });
  return id;
}

}  // namespace millrace::apply
