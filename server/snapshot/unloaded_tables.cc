#include "server/snapshot/unloaded_tables.h"

#include <nlohmann/json.hpp>

#include "base/sql_text.h"
#include "base/text.h"
#include "server/mysql/server_error.h"
#include "server/snapshot/watermarks.h"

namespace millrace::snapshot {
namespace {

constexpr uint64_t kMostRowsCounted = 100'000;

// Returns how many rows can have been written since `position`, at one binlog byte for each.
uint64_t MostRowsSince(mysql::RowSession& session, const Position& position) {
  const HighMark mark = HighMark::Take(session);
  if (mark.IsReachedAt(position)) return 0;
  return mark.end.file == position.file ? mark.end.offset - position.offset : UINT64_MAX;
}

uint64_t CountRows(mysql::RowSession& session, const tsdb::TableName& name, uint64_t most) try {
  return ParseInteger<uint64_t>(
             session.Value(fmt::format("COUNT(*) FROM (SELECT 1 FROM {}.{} LIMIT {}) counted",
                                       QuoteName(name.database), QuoteName(name.table), most)))
      .value_or(0);
} catch (const mysql::ServerError& error) {
  if (error.transient()) throw;
  return 0;  // The table is gone by now, or the account may not read it.
}

}  // namespace

// A table had rows at `position` if it now has more than can have been written since.
std::string DescribeUnloaded(mysql::RowSession& session, const std::vector<tsdb::TableName>& tables,
                             const Position& position, const KeysOf& keys_of) {
  nlohmann::json list = nlohmann::json::array();
  uint64_t newer = MostRowsSince(session, position);
  // A stream that is far behind may have yet to pass the DDL that adds a key.
  const bool tells_keys = newer < kMostRowsCounted && !source::LogsCascades(session.version());
  for (const tsdb::TableName& name : tables) {
    uint64_t rows = 0;
    if (newer < kMostRowsCounted) {
      rows = CountRows(session, name, 2 * newer + 1000);
      if (rows > newer) newer = MostRowsSince(session, position);
    }
    nlohmann::json keys = nlohmann::json::array();
    for (const source::ForeignKey& key : keys_of(name)) {
      if (tells_keys && key.cascades())
        keys.push_back({key.child_columns, key.on_update, key.on_delete});
    }
    list.push_back({name.database, name.table, rows > newer, std::move(keys)});
  }
  return list.dump();
}

}  // namespace millrace::snapshot
