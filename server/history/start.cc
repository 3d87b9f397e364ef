#include "server/history/start.h"

#include "server/history/timeline.h"
#include "server/source/live_schema.h"

namespace millrace::history {
namespace {

tsdb::Schema SchemaWithoutHistory(source::Source& source, const Archive& archive,
                                  const Position& boundary, Provenance provenance) {
  tsdb::Schema schema = source::CaptureAt(source, boundary).schema;
  if (archive.shared_database() != nullptr) {
    AddCanalDefinitions(source, {*archive.shared_database(), archive.name()}, boundary, provenance,
                        schema);
  }
  return schema;
}

void NoteCreationTime(source::Source& source, Position& position) {
  const bool is_here = position.server_uuid == source.facts().uuid && !position.file.empty();
  if (is_here && position.file_created == 0) {
    position.file_created = source.CreationTime(position.file);
  }
}

Cursor Begin(const Archive& archive, const Position& position, tsdb::Schema schema) {
  const tsdb::Origin origin{position.gtids ? position.gtids->ToString()
                                           : position.server_uuid + "/" + position.ToString(),
                            position};
  return {position,
          tsdb::History::Begin(archive.store(), archive.destination(), std::move(schema), origin)
              .version()};
}

}  // namespace

Cursor StartAtPresent(source::Source& source, const Archive& archive) {
  source::Checkpoint now = source::CapturePresent(source);
  NoteCreationTime(source, now.position);
  return Begin(archive, now.position, std::move(now.schema));
}

tsdb::Schema SchemaAt(source::Source& source, const Archive& archive, const Position& boundary,
                      std::span<const Cursor> known) {
  const std::optional<Route> route = FindRoute(source, archive, boundary, known);
  if (!route) return SchemaWithoutHistory(source, archive, boundary, Provenance::kChosen);
  tsdb::Schema schema = route->from.schema();
  for (const source::LoggedDdl& ddl : route->steps) schema.Apply(ddl.statement);
  return schema;
}

void FollowMasks(source::Source& source, const std::optional<Cursor>& from, const Position& to,
                 binlog::Masks& masks) {
  if (masks.empty() || !from || from->position.ProvablyCovers(to)) return;
  for (const source::LoggedDdl& ddl : source::ReadDdl(source, from->position, to))
    masks.Follow(ddl.statement);
}

Cursor StartAt(source::Source& source, const Archive& archive, Position boundary,
               std::span<const Cursor> known, Provenance provenance) {
  std::optional<Route> route = FindRoute(source, archive, boundary, known);
  if (!route) {
    tsdb::Schema schema = SchemaWithoutHistory(source, archive, boundary, provenance);
    NoteCreationTime(source, boundary);
    return Begin(archive, boundary, std::move(schema));
  }
  for (const source::LoggedDdl& ddl : route->steps) route->from.Apply(ddl.statement, ddl.origin);
  return {boundary, route->from.version()};
}

}  // namespace millrace::history
