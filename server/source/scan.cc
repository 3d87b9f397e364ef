#include "server/source/scan.h"

#include <fmt/core.h>

#include "tsdb/fold_case.h"

namespace millrace::source {

Position TopOf(const Source& source, const std::string& file) {
  return {.server_uuid = source.facts().uuid, .file = file, .offset = binlog::kFirstEventOffset};
}

void DdlWatch::OnStatement(const binlog::Event& event, const binlog::QueryEvent& query) {
  using Kind = tsdb::StatementKind;
  const tsdb::StatementSummary summary =
      tsdb::Summarize(binlog::ToStatement(query, reader_->server_version()));
  if (!summary.shapes_schema()) return;
  const std::string place = fmt::format("{}:{}", reader_->position().file, event.place.offset);
  for (const tsdb::TableName& table : summary.tables) tables.emplace(Fold(table), place);
  if (!summary.database.empty()) databases.emplace(Fold(summary.database), place);
  if (summary.kind == Kind::kDropDatabase) dropped_databases.emplace(Fold(summary.database), place);
  if (summary.kind == Kind::kUnknown && !everything) everything = place;
}

std::string DdlWatch::Fold(const std::string& name) const {
  return fold_names_ ? tsdb::FoldCase(name) : name;
}

std::optional<std::string> DdlWatch::ChangeOf(const tsdb::TableName& table) const {
  const tsdb::TableName name = Fold(table);
  if (const auto found = tables.find(name); found != tables.end()) return found->second;
  const auto dropped = dropped_databases.find(name.database);
  return dropped != dropped_databases.end() ? dropped->second : everything;
}

}  // namespace millrace::source
