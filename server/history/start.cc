#include "server/history/start.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "server/source/live_schema.h"
#include "server/source/scan.h"

namespace millrace::history {
namespace {

// More than one version is tried, since one may be damaged, or the binlog after it unreadable.
constexpr size_t kMostTries = 3;

// A version, and a position at which it was in force.
struct VersionAtPosition {
  std::string version;
  Position position;
};

// Rules out positions from before a reset of the binlog, since the server has given them out again.
bool IsOfThisBinlog(const Position& position, uint32_t oldest_file_created) {
  return std::max(position.timestamp, position.file_created) >= oldest_file_created;
}

// Returns the last position before the change that made a version.
Position Before(const tsdb::Origin& origin) {
  Position position = origin.after;
  const bool is_definition = origin.identity.find('@') != std::string::npos;
  if (is_definition) return position;
  --position.offset;
  if (position.gtids) position.gtids = position.gtids->Minus(GtidSet::Only(origin.identity));
  return position;
}

// Returns the versions that lack an ancestor and have no checkpoint to make up for it. A server
// adds such versions if it keeps running while its history is restored from a backup.
std::set<std::string> FindOrphans(const SchemaHistory& schemas) {
  tsdb::HistoryStore& store = schemas.store();
  std::set<std::string> orphans;
  // A parent is nearly always stored first, so a second pass seldom finds more.
  for (std::optional<size_t> known; known != orphans.size();) {
    known = orphans.size();
    std::string last;
    store.VisitVersions(schemas.destination(), {.with_origins = false}, [&](const auto& version) {
      const bool parent_is_stored = version.parent.empty() || version.parent == last ||
                                    store.FindVersion(schemas.destination(), version.parent);
      if ((!parent_is_stored || orphans.contains(version.parent)) &&
          !store.FindCheckpoint(schemas.destination(), version.id)) {
        orphans.insert(version.id);
      }
      last = version.id;
    });
  }
  return orphans;
}

// Keeps in `latest` the few versions that are furthest on in the binlog, the latest first. At equal
// positions, the one that was added last comes first.
void KeepLatest(std::vector<VersionAtPosition>& latest, VersionAtPosition added) {
  const auto place = std::ranges::find_if(latest, [&added](const VersionAtPosition& each) {
    return added.position.ProvablyCovers(each.position);
  });
  latest.insert(place, std::move(added));
  if (latest.size() > kMostTries) latest.pop_back();
}

struct Candidates {
  std::vector<VersionAtPosition> spanning;  // In force at the boundary, each with where it began.
  std::vector<VersionAtPosition> earlier;   // A scan to the boundary can start at these.
};

Candidates FindCandidates(source::Source& source, const SchemaHistory& schemas,
                          const Position& boundary, std::span<const Cursor> known) {
  Candidates found;
  if (!schemas.store().LastVersion(schemas.destination())) return found;
  const uint32_t oldest = source.CreationTime(source.facts().files.front().name);
  const std::set<std::string> orphans = FindOrphans(schemas);
  const auto beginning_of = [&](const std::string& id) -> std::optional<Position> {
    const auto record = schemas.store().FindVersion(schemas.destination(), id);
    if (!record || orphans.contains(id)) return std::nullopt;
    return tsdb::OriginOf(*record).after;
  };
  const auto lies_before = [&](const Position& position) {
    return IsOfThisBinlog(position, oldest) && tsdb::LeadsTo(position, boundary);
  };
  // `since` gives the position where the version came into force. It held from there to `end`.
  const auto note_span = [&](const std::string& id, const Position& end, const auto& since) {
    if (!IsOfThisBinlog(end, oldest) || !tsdb::LeadsTo(boundary, end)) return;
    const std::optional<Position> start = since(id);
    if (start && tsdb::LeadsTo(*start, boundary)) KeepLatest(found.spanning, {id, *start});
  };

  VersionAtPosition last;
  schemas.store().VisitVersions(schemas.destination(), {}, [&](const tsdb::VersionRecord& version) {
    if (orphans.contains(version.id)) return;
    tsdb::Origin origin = tsdb::OriginOf(version);
    if (lies_before(origin.after)) KeepLatest(found.earlier, {version.id, origin.after});
    if (!version.parent.empty()) {
      note_span(version.parent, Before(origin), [&](const std::string& id) {
        return id == last.version ? last.position : beginning_of(id);
      });
    }
    last = {version.id, std::move(origin.after)};
  });
  for (const Cursor& cursor : known) {
    if (!beginning_of(cursor.schema_version)) continue;
    if (lies_before(cursor.position))
      KeepLatest(found.earlier, {cursor.schema_version, cursor.position});
    note_span(cursor.schema_version, cursor.position, beginning_of);
  }
  return found;
}

// ReplayPlan is a stored version, and the binlog's DDL that leads from it to some boundary.
struct ReplayPlan {
  tsdb::History from;
  std::vector<source::LoggedDdl> steps;
};

// Finds how our history reaches `boundary`, if it does. Throws kRefused if the source's binlog
// lacks that boundary.
std::optional<ReplayPlan> PlanReplay(source::Source& source, const SchemaHistory& schemas,
                                     const Position& boundary, std::span<const Cursor> known) {
  source.Check({boundary});
  const auto [spanning, earlier] = FindCandidates(source, schemas, boundary, known);
  for (size_t tries = 0; tries < std::min(kMostTries, spanning.size() + earlier.size()); ++tries) {
    try {
      if (tries < spanning.size()) return ReplayPlan{schemas.Open(spanning[tries].version)};
      const VersionAtPosition& start = earlier[tries - spanning.size()];
      return ReplayPlan{schemas.Open(start.version),
                        source::ReadDdl(source, start.position, boundary)};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kRefused && error.kind() != ErrorKind::kCorrupt) throw;
    }
  }
  return std::nullopt;
}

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
