#include "server/history/rule_check.h"

#include "server/binlog/table_difference.h"
#include "server/history/table_override.h"
#include "server/source/live_schema.h"
#include "server/source/scan.h"

namespace millrace::history {
namespace {

using MaskedTables = std::vector<std::shared_ptr<const tsdb::Table>>;

bool HasTwoReadings(const binlog::DecodeOptions& options) {
  return options.tables.white_as_typed || options.tables.black_as_typed || options.check_route;
}

void RequireOneReading(const tsdb::TableName& name, const binlog::DecodeOptions& options) {
  if (options.tables.Allows(name.database, name.table) && options.check_route)
    options.check_route(name.database, name.table);
}

void RequireOneReading(const tsdb::Schema& schema, const binlog::DecodeOptions& options) {
  if (!HasTwoReadings(options)) return;
  for (const auto& table : schema.Tables()) RequireOneReading(table->name, options);
}

MaskedTables MaskedIn(const tsdb::Schema& schema, const binlog::Masks& masks) {
  MaskedTables tables = schema.Tables();
  std::erase_if(tables, [&masks](const auto& table) { return !masks.Concerns(table->name); });
  return tables;
}

// Views are left out on purpose: a rule for a view would not mask the table behind it.
MaskedTables ReadMasked(source::Source& source, const binlog::Masks& masks) {
  tsdb::Schema live(source.facts().fold_names);
  for (const tsdb::TableName& name : source::ListTables(source)) {
    if (!masks.Concerns(name)) continue;
    const source::LiveTable table = source::ReadLiveTable(source, name);
    if (table.state == source::LiveTable::State::kTable) live.DefineTable(name, table.create);
  }
  return live.Tables();
}

void NoteAll(const MaskedTables& tables, binlog::Masks& masks) {
  for (const auto& table : tables) masks.Note(table->name, table->columns);
}

}  // namespace

binlog::Masks::Rules CheckRules(source::Source& source, const binlog::DecodeOptions& options) {
  if (HasTwoReadings(options)) {
    for (const tsdb::TableName& name : source::ListTables(source)) RequireOneReading(name, options);
  }
  binlog::Masks& masks = *options.masks;
  if (masks.empty()) return {};
  const MaskedTables live = ReadMasked(source, masks);
  NoteAll(live, masks);
  masks.RequireAllMatched(live);
  return masks.AbsentFrom(live);
}

void CheckRulesAtStart(const config::MysqlSettings& source, const std::stop_token& stop,
                       const SchemaHistory& schemas, const std::optional<Cursor>& newest,
                       const binlog::DecodeOptions& options) {
  binlog::Masks& masks = *options.masks;
  if (!HasTwoReadings(options) && masks.AllHaveMatched()) return;
  if (newest) {
    const tsdb::History history = schemas.Open(newest->schema_version);
    RequireOneReading(history.schema(), options);
    NoteAll(MaskedIn(history.schema(), masks), masks);
    if (masks.AllHaveMatched()) return;
  }
  source::Source connection(source, stop);
  CheckRules(connection, options);
}

void CheckRulesAt(source::Source& source, const Cursor& cursor, const tsdb::Schema& schema,
                  const binlog::DecodeOptions& options) {
  RequireOneReading(schema, options);
  binlog::Masks& masks = *options.masks;
  if (masks.empty()) return;
  const MaskedTables live = ReadMasked(source, masks);
  binlog::Masks::Rules ahead = masks.AbsentFrom(MaskedIn(schema, masks));
  for (const std::string& rule : masks.AbsentFrom(live)) ahead.erase(rule);
  if (!ahead.empty()) {
    source.Check(cursor);
    std::vector<tsdb::Statement> statements;
    for (source::LoggedDdl& ddl : source::ReadDdl(source, cursor.position, source.Present()))
      statements.push_back(std::move(ddl.statement));
    masks.FollowBack(ahead, statements);
  }
  NoteAll(MaskedIn(schema, masks), masks);
  // This also gives the expressions that a definition from Canal or from an operator may lack.
  NoteAll(live, masks);
  masks.RequireAllMatched(live);
}

Cursor WithExpressions(source::Source& source, const SchemaHistory& schemas, Cursor cursor,
                       const tsdb::Schema& schema, const binlog::Masks& masks) {
  if (masks.empty()) return cursor;
  std::vector<TableOverride> overrides;
  for (const auto& table : MaskedIn(schema, masks)) {
    if (!table->known() || table->inputs_known) continue;
    const source::LiveTable live = source::ReadLiveTable(source, table->name);
    if (live.state != source::LiveTable::State::kTable) continue;
    const auto now = tsdb::Schema(schema.fold_names()).Preview(table->name, live.create);
    if (now->known() && !binlog::FindDifference(*table, *now))
      overrides.push_back({table->name, live.create});
  }
  if (overrides.empty()) return cursor;
  source.Check(cursor);
  source::DdlWatch changed(schema.fold_names());
  source::Scan(source, cursor.position, changed).ReadThrough(source.Present());
  for (const TableOverride& table_override : overrides) {
    if (!changed.ChangeOf(table_override.table))
      cursor = OverrideAtCursor(source, schemas, cursor, table_override);
  }
  return cursor;
}

}  // namespace millrace::history
