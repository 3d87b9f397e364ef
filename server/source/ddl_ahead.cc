#include "server/source/ddl_ahead.h"

#include <algorithm>

#include "server/source/scan.h"

namespace millrace::source {
namespace {

// A dump by GTID would make the source read its file from the top.
Position WithoutGtids(const Position& position) {
  return {.server_uuid = position.server_uuid, .file = position.file, .offset = position.offset};
}

}  // namespace

std::shared_ptr<const tsdb::Table> DdlAhead::Ddl::Follow(std::shared_ptr<const tsdb::Table> table,
                                                         bool fold_names) const {
  using Kind = tsdb::StatementKind;
  const bool names_its_tables = !summary.tables.empty() && summary.kind != Kind::kUnknown;
  if (names_its_tables && std::ranges::count(summary.tables, table->name) == 0) return table;

  // The schema has no other table, so whatever is known afterwards comes from this one.
  tsdb::Schema schema(fold_names);
  schema.Put(table->name, *table);
  const auto before = schema.Find(table->name);
  schema.Apply(statement);
  auto after = schema.Find(table->name);
  if (after == before) return table;
  if (summary.kind == Kind::kCreateTable) return nullptr;
  if (after && after->known()) return after;
  for (const auto& renamed : schema.Tables()) {
    if (renamed->known()) return renamed;
  }
  return nullptr;
}

bool DdlAhead::Ddl::Contradicts(const tsdb::Table& table, bool fold_names) const {
  tsdb::Schema schema(fold_names);
  schema.Put(table.name, table);
  return schema.Contradicts(statement);
}

void DdlAhead::MoveTo(const Position& position) {
  Position here = WithoutGtids(position);
  if (!here.ProvablyCovers(from_) || !to_.ProvablyCovers(here)) {
    list_.clear();
    to_ = here;
  }
  while (!list_.empty() && here.ProvablyCovers(list_.front().place)) list_.pop_front();
  from_ = std::move(here);
}

void DdlAhead::Extend(Source& source) try {
  Position end = WithoutGtids(source.Present());
  if (end == to_) return;
  const tsdb::Schema names(source.facts().fold_names);
  for (LoggedDdl& logged : ReadDdl(source, to_, end)) {
    tsdb::StatementSummary summary = tsdb::Summarize(logged.statement);
    for (tsdb::TableName& name : summary.tables) name = names.Fold(name);
    Position place = WithoutGtids(logged.origin.after);
    place.offset = logged.offset;
    list_.push_back({std::move(logged.statement), std::move(summary), std::move(place)});
  }
  to_ = std::move(end);
} catch (...) {
  *this = {};  // A crash of the source may have cut off what was scanned.
  throw;
}

}  // namespace millrace::source
