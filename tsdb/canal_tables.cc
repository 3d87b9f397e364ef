#include "tsdb/canal_tables.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/sql_text.h"
#include "proto/position.h"
#include "tsdb/table_text.h"

namespace millrace::tsdb {
namespace {

// "binlog_offest" is Canal's spelling.
constexpr std::string_view kPlace =
    "binlog_file, binlog_offest, binlog_master_id, binlog_timestamp";
constexpr std::string_view kStatementEnd = "; \n";
constexpr const char* kCreateSnapshots =
    "CREATE TABLE IF NOT EXISTS meta_snapshot (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, "
    "gmt_create DATETIME NOT NULL, gmt_modified DATETIME NOT NULL, destination VARCHAR(128), "
    "binlog_file VARCHAR(64), binlog_offest BIGINT, binlog_master_id VARCHAR(64), "
    "binlog_timestamp BIGINT, data LONGTEXT, extra TEXT, "
    "UNIQUE (destination, binlog_master_id, binlog_file, binlog_offest)) CHARACTER SET utf8mb4";

CanalPlace PlaceOf(const SqlSession::Row& row) {
  const int64_t milliseconds = NumberOrZero<int64_t>(row.at(3));
  return {row.at(0), static_cast<uint64_t>(NumberOrZero<int64_t>(row.at(1))),
          NumberOrZero<int64_t>(row.at(2)), milliseconds < 0 ? -1 : milliseconds / 1000};
}

std::string Unquoted(std::string_view name) {
  const bool quoted = name.size() > 1 && name.starts_with('`') && name.ends_with('`');
  return std::string(quoted ? name.substr(1, name.size() - 2) : name);
}

std::vector<CanalStatement> ParseSnapshot(const std::string& data) try {
  std::vector<CanalStatement> statements;
  const auto databases = nlohmann::json::parse(data).get<std::map<std::string, std::string>>();
  for (const auto& [database, script] : databases) {
    for (size_t at = 0; at < script.size();) {
      const size_t end = std::min(script.find(kStatementEnd, at), script.size());
      statements.push_back({{.time = -1}, Unquoted(database), script.substr(at, end - at)});
      at = end + kStatementEnd.size();
    }
  }
  return statements;
} catch (const nlohmann::json::exception&) {
  Fail({ErrorKind::kCorrupt, Cause::kDamaged},
       "a row of Canal's meta_snapshot is damaged; delete it to do without");
}

std::string SnapshotData(const Schema& schema) {
  std::map<std::string, std::string> scripts;
  for (const auto& table : schema.Tables()) {
    if (!table->known()) continue;
    scripts[QuoteName(table->name.database)] += CreateTableText(*table).append(kStatementEnd);
  }
  // The JSON is pure ASCII, so that Canal's column accepts it in any character set.
  return nlohmann::json(scripts).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

bool HasRecordedAt(SqlSession& session, const std::string& destination, const CanalPlace& place) {
  const std::string query =
      fmt::format("SELECT id FROM meta_history WHERE destination = {} AND binlog_timestamp = {}",
                  QuoteText(destination), place.time * 1000);
  return !session.Query("SHOW TABLES LIKE 'meta_history'").empty() && !session.Query(query).empty();
}

}  // namespace

CanalTables::CanalTables(SqlDatabase& database, const std::string& destination)
    : database_(database), of_destination_("WHERE destination = " + SqlBytes(destination)) {
  database_.Use([this](SqlSession& session) {
    snapshots_.clear();
    if (session.Query("SHOW TABLES LIKE 'meta_snapshot'").empty()) return;
    for (const SqlSession::Row& row : session.Query(
             fmt::format("SELECT {}, id, UNIX_TIMESTAMP(gmt_create) FROM meta_snapshot {} "
                         "ORDER BY binlog_timestamp, id",
                         kPlace, of_destination_))) {
      snapshots_.push_back(
          {NumberOrZero<int64_t>(row.at(4)), PlaceOf(row), NumberOrZero<int64_t>(row.at(5))});
    }
    if (session.Query("SHOW TABLES LIKE 'meta_history'").empty()) return;
    last_history_id_ = NumberOrZero<int64_t>(session.Value("MAX(id) FROM meta_history"));
  });
}

std::vector<CanalStatement> CanalTables::StatementsFrom(const CanalSnapshot& snapshot) const {
  std::vector<CanalStatement> statements;
  database_.Use([&](SqlSession& session) {
    const CanalPlace& start = snapshot.place;
    statements = ParseSnapshot(
        session.Query(fmt::format("SELECT data FROM meta_snapshot WHERE id = {}", snapshot.id))
            .at(0)
            .at(0));
    if (last_history_id_ == 0) return;
    // A row with `extra` holds a definition that Canal fetched live, which may be of a later time.
    for (const SqlSession::Row& row : session.Query(
             fmt::format("SELECT {}, use_schema, sql_text FROM meta_history {} AND id <= {} "
                         "AND binlog_timestamp >= {} AND COALESCE(extra, '') = '' ORDER BY id",
                         kPlace, of_destination_, last_history_id_, start.time * 1000))) {
      const CanalPlace place = PlaceOf(row);
      const bool in_snapshot = place.time == start.time && place.server_id == start.server_id &&
                               !IsBefore(start.file, start.offset, place.file, place.offset);
      if (!in_snapshot) statements.push_back({place, Unquoted(row.at(4)), row.at(5)});
    }
  });
  return statements;
}

// Canal loads the last snapshot from before its cursor's time, and then applies the DDL that it has
// recorded since. Ours is dated one millisecond before the cursor, so only DDL of the cursor's own
// second could follow. If Canal has recorded any, it has read that far itself and would apply that
// DDL to our snapshot a second time, so nothing is written.
void WriteCanalSnapshots(SqlDatabase& database, const std::string& destination,
                         const std::vector<SchemaAtPlace>& snapshots) {
  database.Use([&](SqlSession& session) {
    if (HasRecordedAt(session, destination, snapshots.back().place)) return;
    session.Query(kCreateSnapshots);
    session.Query("BEGIN");
    session.Query("DELETE FROM meta_snapshot WHERE extra = 'millrace' AND destination = " +
                  QuoteText(destination));
    for (const auto& [place, schema] : snapshots) {
      session.Query(fmt::format(
          "REPLACE INTO meta_snapshot (gmt_create, gmt_modified, destination, binlog_file, "
          "binlog_offest, binlog_master_id, binlog_timestamp, data, extra) "
          "VALUES (NOW(), NOW(), {}, {}, {}, '{}', {}, {}, 'millrace')",
          QuoteText(destination), QuoteText(place.file), place.offset, place.server_id,
          place.time * 1000 - 1, QuoteText(SnapshotData(schema))));
    }
    session.Query("COMMIT");
  });
}

}  // namespace millrace::tsdb
