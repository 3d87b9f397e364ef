#include "server/source/present_tables.h"

#include <algorithm>

#include "tsdb/parsed_statement.h"

namespace millrace::source {
namespace {

// Returns "" if the query finds no row.
std::string FirstValue(Source& source, const std::string& query) {
  const auto rows = source.sql().Query(query);
  return rows.empty() ? "" : rows[0].at(0);
}

}  // namespace

PresentTables::Outcome PresentTables::Follow(Source& source,
                                             const binlog::LoggedStatement& logged) {
  using enum tsdb::StatementKind;
  const tsdb::Schema names(source.facts().fold_names);
  const Position& position = logged.reader.position();
  ahead_.MoveTo(position);
  ahead_.Extend(source);
  tsdb::TableName name = names.Fold(logged.summary.tables.at(0));
  bool has_new_engine = false;
  for (const DdlAhead::Ddl& ddl : ahead_.list()) {
    const tsdb::StatementSummary& summary = ddl.summary;
    if (ddl.place.file == position.file && ddl.place.offset <= logged.event.place.offset) continue;
    if ((summary.kind == kDropDatabase || summary.replaces_database) &&
        names.Fold(summary.database) == name.database)
      return {};
    if (std::ranges::count(summary.tables, name) == 0) continue;
    const tsdb::ParsedStatement parsed = tsdb::Parse(ddl.statement);
    if (summary.kind == kDropTable || parsed.or_replace) return {};
    has_new_engine |= summary.kind != kCreateTable && parsed.change.engine;
    for (const auto& [from, to] : parsed.renames) {
      if (names.Fold(from) == name) name = names.Fold(to);
    }
  }
  return {name, has_new_engine};
}

// The binlog is scanned after the query, so the scan covers all DDL that the query may have seen.
std::string PresentTables::EngineOf(const binlog::LoggedStatement& create,
                                    const std::string& likely) {
  const std::unique_ptr<Source> source = connect_();
  for (tsdb::TableName name = create.summary.tables.at(0);;) {
    std::string engine = FirstValue(*source, "SELECT engine FROM information_schema.tables WHERE " +
                                                 mysql::TableCondition(name));
    if (engine == likely) return engine;
    const Outcome outcome = Follow(*source, create);
    if (!outcome.name || outcome.has_new_engine) return "";
    if (std::exchange(name, *outcome.name) == *outcome.name) return engine;
  }
}

bool PresentTables::StillExists(const binlog::LoggedStatement& logged) {
  return Follow(*connect_(), logged).name.has_value();
}

std::string PresentTables::SelfUpdatingColumn(const tsdb::TableName& table) {
  return FirstValue(*connect_(),
                    "SELECT IF(extra LIKE '%on update%', column_name, '') FROM "
                    "information_schema.columns WHERE " +
                        mysql::TableCondition(table) +
                        " AND data_type = 'timestamp' ORDER BY ordinal_position LIMIT 1");
}

}  // namespace millrace::source
