#include "server/history/start.h"

#include "server/history/timeline.h"
#include "server/source/live_schema.h"

namespace millrace::history {
namespace {

source::Checkpoint CaptureWithoutHistory(source::Source& source, const SchemaHistory& schemas,
                                         const Position& boundary, Provenance provenance) {
  source::Checkpoint past = source::CaptureAt(source, boundary);
  if (schemas.shared_database() != nullptr) {
    AddCanalDefinitions(source, {*schemas.shared_database(), schemas.name()}, boundary, provenance,
                        past.schema);
  }
  return past;
}

Cursor Begin(source::Source& source, const SchemaHistory& schemas, source::Checkpoint first) {
  Position& position = first.position;
  const bool is_here = position.server_uuid == source.facts().uuid && !position.file.empty();
  if (is_here && position.file_created == 0) {
    position.file_created = source.CreationTime(position.file);
  }
  const tsdb::Origin origin{position.gtids ? position.gtids->ToString()
                                           : position.server_uuid + "/" + position.ToString(),
                            position, first.read_at};
  return {position, tsdb::History::Begin(schemas.store(), schemas.destination(),
                                         std::move(first.schema), origin)
                        .version()};
}

}  // namespace

Cursor StartAtPresent(source::Source& source, const SchemaHistory& schemas) {
  return Begin(source, schemas, source::CapturePresent(source));
}

tsdb::Schema SchemaAt(source::Source& source, const SchemaHistory& schemas,
                      const Position& boundary, std::span<const Cursor> known) {
  const std::optional<ReplayPlan> plan = PlanReplay(source, schemas, boundary, known);
  if (!plan) return CaptureWithoutHistory(source, schemas, boundary, Provenance::kChosen).schema;
  tsdb::Schema schema = plan->from.schema();
  for (const source::LoggedDdl& ddl : plan->steps) schema.Apply(ddl.statement);
  return schema;
}

void FollowMasks(source::Source& source, const std::optional<Cursor>& from, const Position& to,
                 binlog::Masks& masks) {
  if (masks.empty() || !from || from->position.ProvablyCovers(to)) return;
  for (const source::LoggedDdl& ddl : source::ReadDdl(source, from->position, to))
    masks.Follow(ddl.statement);
}

Cursor StartAt(source::Source& source, const SchemaHistory& schemas, Position boundary,
               std::span<const Cursor> known, Provenance provenance) {
  std::optional<ReplayPlan> plan = PlanReplay(source, schemas, boundary, known);
  if (!plan) {
    return Begin(source, schemas, CaptureWithoutHistory(source, schemas, boundary, provenance));
  }
  for (const source::LoggedDdl& ddl : plan->steps) plan->from.Apply(ddl.statement, ddl.origin);
  return {std::move(boundary), plan->from.version()};
}

}  // namespace millrace::history
