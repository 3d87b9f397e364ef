#include "server/source/live_schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "server/mysql/server_error.h"
#include "server/rows/charset_decoder.h"
#include "server/source/scan.h"
#include "tsdb/fold_case.h"
#include "tsdb/table_text.h"

namespace millrace::source {
namespace {

constexpr int kMostRounds = 1000;
constexpr const char* kLoggedSchemas = "NOT IN ('information_schema', 'performance_schema')";

// LiveDefinitions holds the source's definitions, each as of the moment it was read.
class LiveDefinitions {
 public:
  explicit LiveDefinitions(Source& source) : source_(source), names_(source.facts().fold_names) {
    ReadDatabases([](const std::string& /*database*/) { return true; });
  }

  void ReadAgain(const DdlWatch& changed) {
    if (changed.everything || !changed.databases.empty()) {
      ReadDatabases([&changed](const std::string& database) {
        return changed.everything || changed.databases.contains(database);
      });
    }
    for (const auto& [name, place] : changed.tables) tables_[name] = ReadLiveTable(source_, name);
  }

  // Marks what `changed` names as unknown, since it may have differed at the schema's position.
  // `committed` says that all DDL before that position was visible when the reading began.
  tsdb::Schema ToSchema(const DdlWatch& changed, bool committed) const {
    tsdb::Schema schema(source_.facts().fold_names);
    for (const auto& [name, charset] : databases_)
      schema.DefineDatabase(name, changed.everything ? "" : charset);
    for (const auto& [name, place] : changed.databases) schema.DefineDatabase(name, "");
    const auto mark_changed = [&schema](const tsdb::TableName& name, const std::string& place) {
      schema.MarkUnknown(
          name, "it was read after the start, and the DDL at " + place + " may have changed it");
    };
    for (const auto& [name, place] : changed.tables) mark_changed(name, place);
    for (const auto& [name, table] : tables_) {
      if (const std::optional<std::string> place = changed.ChangeOf(name)) {
        mark_changed(name, *place);
      } else if (table.state == LiveTable::State::kTable) {
        schema.DefineTable(name, table.create);
      } else if (table.state == LiveTable::State::kView) {
        schema.DefineView(name);
      } else if (table.state == LiveTable::State::kUnreadable) {
        schema.MarkUnknown(name, table.problem);
      }
    }
    // From MySQL 8 on, a table is in the binlog a moment before it is listed.
    const bool lists_all =
        (committed || !source_.facts().IsMySqlSince(80000)) && SeesEverything(source_);
    if (lists_all && !changed.everything && changed.dropped_databases.empty()) {
      schema.MarkComplete();
    }
    return schema;
  }

 private:
  template <typename Predicate>
  void ReadDatabases(const Predicate& wanted) {
    std::erase_if(databases_, [&](const auto& item) { return wanted(item.first); });
    std::erase_if(tables_, [&](const auto& item) { return wanted(item.first.database); });
    for (const auto& row :
         source_.sql().Query(fmt::format("SELECT schema_name, default_character_set_name "
                                         "FROM information_schema.schemata WHERE schema_name {}",
                                         kLoggedSchemas))) {
      if (const std::string name = names_.Fold(row.at(0)); wanted(name)) {
        databases_[name] = row.at(1);
      }
    }
    for (const auto& row :
         source_.sql().Query(fmt::format("SELECT table_schema, table_name, table_type "
                                         "FROM information_schema.tables WHERE table_schema {}",
                                         kLoggedSchemas))) {
      const tsdb::TableName name = names_.Fold({row.at(0), row.at(1)});
      if (!wanted(name.database)) continue;
      tables_[name] =
          row.at(2) == "VIEW" ? LiveTable{LiveTable::State::kView} : ReadLiveTable(source_, name);
    }
  }

  Source& source_;
  tsdb::Schema names_;  // Used only to fold names.
  std::map<std::string, std::string> databases_;
  std::map<tsdb::TableName, LiveTable> tables_;
};

}  // namespace

LiveTable ReadLiveTable(Source& source, const tsdb::TableName& name) try {
  const auto row = source.sql().Query("SHOW CREATE TABLE " + mysql::QuoteTable(name)).at(0);
  if (row.size() > 2) return {LiveTable::State::kView};
  // A binary column's default is printed as raw bytes, which may not be valid UTF-8.
  const std::string sql = rows::ToUtf8(row.at(1), "utf8mb4");
  return {LiveTable::State::kTable, source.facts().StatementOf(sql, name.database)};
} catch (const mysql::ServerError& error) {
  if (error.transient()) throw;
  if (error.lacks_table()) return {LiveTable::State::kAbsent};
  return {.state = LiveTable::State::kUnreadable, .problem = error.what()};
}

std::map<std::string, tsdb::Statement> ReadColumns(Source& source, const std::string& database,
                                                   const std::vector<std::string>& tables) {
  std::map<std::string, tsdb::Table> found;
  for (const auto& row : source.sql().Query(fmt::format(
           "SELECT table_name, column_name, column_type, character_set_name, column_key "
           "FROM information_schema.columns WHERE table_schema = {} AND table_name IN ({}) "
           "ORDER BY ordinal_position",
           QuoteText(database), fmt::join(std::views::transform(tables, QuoteText), ",")))) {
    tsdb::Table& table = found[row.at(0)];
    table.name = {database, row.at(0)};
    table.columns.push_back({.name = row.at(1),
                             .type_text = rows::ToUtf8(row.at(2), "utf8mb4"),
                             .charset = row.at(3),
                             .in_primary_key = row.at(4) == "PRI"});
  }
  std::map<std::string, tsdb::Statement> statements;
  for (const auto& [name, table] : found) {
    statements[name] = source.facts().StatementOf(tsdb::CreateTableText(table), database);
  }
  return statements;
}

const tsdb::Column* FindColumn(const tsdb::Table& table, const std::string& name) {
  const auto folded = [](const tsdb::Column& column) { return tsdb::FoldCase(column.name); };
  const auto found = std::ranges::find(table.columns, tsdb::FoldCase(name), folded);
  return found == table.columns.end() ? nullptr : &*found;
}

std::vector<tsdb::TableName> ListTables(Source& source) {
  std::vector<tsdb::TableName> names;
  for (const auto& row : source.sql().Query(
           fmt::format("SELECT table_schema, table_name FROM information_schema.tables "
                       "WHERE table_type <> 'VIEW' AND table_schema {}",
                       kLoggedSchemas))) {
    names.push_back({row.at(0), row.at(1)});
  }
  std::ranges::sort(names);
  return names;
}

bool SeesEverything(Source& source) {
  bool global_select = false;
  for (const auto& row : source.sql().Query("SHOW GRANTS")) {
    const std::string& grant = row.at(0);
    if (grant.starts_with("REVOKE ")) return false;
    const size_t on = grant.find(" ON ");
    global_select |= (grant.starts_with("GRANT SELECT") || grant.starts_with("GRANT ALL ")) &&
                     on != std::string::npos && grant.compare(on, 8, " ON *.* ") == 0;
  }
  return global_select;
}

// DDL is logged before it unlocks its table, and SHOW CREATE TABLE waits for that lock. So a
// definition is valid throughout any part of the binlog that spans the moment it was read and has
// no DDL for the table.
Checkpoint CapturePresent(Source& source) {
  const DdlWatch unchanged(source.facts().fold_names);
  const Position start = source.Present();
  const bool committed = start.gtids.has_value();
  LiveDefinitions live(source);
  if (start.Covers(source.Present())) return {start, live.ToSchema(unchanged, committed)};

  DdlWatch changed = unchanged;
  Scan scan(source, start, changed);
  for (int round = 0; round < kMostRounds; ++round) {
    scan.ReadThrough(source.Present());
    if (changed.saw_nothing()) {
      return {round == 0 ? start : scan.reader().position(), live.ToSchema(unchanged, committed)};
    }
    live.ReadAgain(std::exchange(changed, unchanged));
  }
  Fail(ErrorKind::kUnavailable, "DDL has changed tables during each of {} readings", kMostRounds);
}

Checkpoint CaptureAt(Source& source, const Position& position) {
  const Position now = source.Present();
  const bool committed = now.gtids && position.gtids && now.Covers(position);
  const LiveDefinitions live(source);
  DdlWatch changed(source.facts().fold_names);
  Scan(source, position, changed).ReadThrough(source.Present());
  return {position, live.ToSchema(changed, committed), now};
}

}  // namespace millrace::source
