#include "server/snapshot/live_definition.h"

#include <algorithm>

#include "base/sql_text.h"
#include "server/snapshot/printed_text.h"
#include "tsdb/schema.h"

namespace millrace::snapshot {

std::string ShowCreate(mysql::RowSession& session, const KeyedTable& table) {
  const auto hex_of = [&](const std::string& name) -> std::string {
    const std::vector<tsdb::Column>& columns = table.model().columns;
    const auto column = std::ranges::find(columns, name, &tsdb::Column::name);
    if (column == columns.end() || column->type == tsdb::ColumnType::kEnum ||
        column->type == tsdb::ColumnType::kSet)
      return "";
    // A table without rows gives NULL for a column that is NOT NULL.
    return session.Value(
        fmt::format("HEX(DEFAULT(own.{})) FROM (SELECT 1) one LEFT JOIN {} own ON TRUE LIMIT 1",
                    QuoteName(name), table.quoted_name()));
  };
  return WithExactDefaults(
      PrintedAsUtf8(session.Query("SHOW CREATE TABLE " + table.quoted_name()).at(0).at(1)), hex_of);
}

binlog::TextChange CreationOf(const tsdb::TableName& name, std::string sql) {
  return {
      binlog::ChangeType::kCreate, true, std::move(sql), name.database, name.database, name.table};
}

void NoteLiveColumns(mysql::RowSession& session, const KeyedTable& table, binlog::Masks& masks) {
  const tsdb::TableName& name = table.model().name;
  tsdb::Schema schema;
  schema.DefineTable(name, {.sql = ShowCreate(session, table),
                            .database = name.database,
                            .server_version = session.version()});
  const std::shared_ptr<const tsdb::Table> live = schema.Find(name);
  if (live && live->known()) return masks.Note(name, live->columns);
  if (masks.LacksInputs(name, table.model())) {
    Fail({ErrorKind::kRefused, Cause::kUnknownTable},
         "{} has masks, and its definition on the source is not understood; give it to `millrace "
         "schema set`",
         name.ToString());
  }
}

}  // namespace millrace::snapshot
