#include "tsdb/canal_snapshots.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/sql_text.h"
#include "tsdb/table_text.h"

namespace millrace::tsdb {
namespace {

constexpr const char* kCreateSnapshots =
    "CREATE TABLE IF NOT EXISTS meta_snapshot (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, "
    "gmt_create DATETIME NOT NULL, gmt_modified DATETIME NOT NULL, destination VARCHAR(128), "
    "binlog_file VARCHAR(64), binlog_offest BIGINT, binlog_master_id VARCHAR(64), "
    "binlog_timestamp BIGINT, data LONGTEXT, extra TEXT, "
    "UNIQUE (destination, binlog_master_id, binlog_file, binlog_offest)) CHARACTER SET utf8mb4";

std::string SnapshotData(const Schema& schema) {
  std::map<std::string, std::string> scripts;
  for (const auto& table : schema.Tables()) {
    if (!table->known()) continue;
    scripts[QuoteName(table->name.database)] += CreateTableText(*table) + "; \n";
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
