#include "server/history/timeline.h"

#include <algorithm>
#include <map>
#include <set>

#include "proto/error.h"

namespace millrace::history {
namespace {

// A version may be damaged, or the binlog behind it may be unreadable.
constexpr size_t kMostTries = 3;

// A place where a version was in force.
struct Sighting {
  std::string version;
  Position position;
  std::optional<Position> since;  // Where it came into force; it held all the way between.
};

// Rules out what was seen in an earlier life of the binlog, whose positions were given out again.
bool IsOfThisBinlog(const Position& position, uint32_t oldest_file_created) {
  return std::max(position.timestamp, position.file_created) >= oldest_file_created;
}

// The last place before a version's own change.
Position Before(const tsdb::Origin& origin) {
  Position position = origin.after;
  const bool is_definition = origin.identity.find('@') != std::string::npos;
  if (is_definition) return position;
  --position.offset;
  if (position.gtids) position.gtids = position.gtids->Minus(GtidSet::Only(origin.identity));
  return position;
}

struct Sightings {
  std::vector<Sighting> boundaries;  // A scan can start at these.
  std::vector<Sighting> ends;        // These have `since`.
};

// Leaves out those that lack an ancestor and have no checkpoint to make up for it. A server that
// runs on while its history is restored from a backup adds such versions.
std::vector<tsdb::VersionRecord> ListWholeVersions(const Archive& archive) {
  std::vector<tsdb::VersionRecord> versions =
      archive.store().ListVersions(archive.destination(), std::nullopt);
  std::set<std::string> whole = {""};
  std::multimap<std::string, std::string> children;
  for (const tsdb::VersionRecord& version : versions) {
    whole.insert(version.id);
    children.emplace(version.parent, version.id);
  }
  std::vector<std::string> orphans;
  for (const auto& [parent, id] : children) {
    if (!whole.contains(parent)) orphans.push_back(id);
  }
  while (!orphans.empty()) {
    const std::string id = std::move(orphans.back());
    orphans.pop_back();
    if (archive.store().FindCheckpoint(archive.destination(), id) || whole.erase(id) == 0) continue;
    for (auto [child, end] = children.equal_range(id); child != end; ++child) {
      orphans.push_back(child->second);
    }
  }
  std::erase_if(versions, [&whole](const auto& version) { return !whole.contains(version.id); });
  return versions;
}

Sightings ListSightings(const Archive& archive, std::span<const Cursor> known) {
  const std::vector<tsdb::VersionRecord> versions = ListWholeVersions(archive);
  std::map<std::string, Position> beginnings;
  Sightings all;
  auto& [boundaries, ends] = all;
  for (const tsdb::VersionRecord& version : versions) {
    beginnings[version.id] = tsdb::OriginOf(version).after;
    boundaries.push_back({version.id, beginnings[version.id]});
  }
  for (const tsdb::VersionRecord& version : versions) {
    if (const auto parent = beginnings.find(version.parent); parent != beginnings.end()) {
      ends.push_back({version.parent, Before(tsdb::OriginOf(version)), parent->second});
    }
  }
  for (const Cursor& cursor : known) {
    if (const auto found = beginnings.find(cursor.schema_version); found != beginnings.end()) {
      boundaries.push_back({cursor.schema_version, cursor.position});
      ends.push_back({cursor.schema_version, cursor.position, found->second});
    }
  }
  return all;
}

// Takes out the one whose `place` is furthest on; of equals, the last.
template <typename Place>
Sighting TakeLatest(std::vector<Sighting>& sightings, const Place& place) {
  auto latest = sightings.begin();
  for (auto each = sightings.begin(); each != sightings.end(); ++each) {
    if (place(*each).ProvablyCovers(place(*latest))) latest = each;
  }
  Sighting taken = std::move(*latest);
  sightings.erase(latest);
  return taken;
}

}  // namespace

std::optional<Route> FindRoute(source::Source& source, const Archive& archive,
                               const Position& boundary, std::span<const Cursor> known) {
  source.Check({boundary});
  auto [earlier, spanning] = ListSightings(archive, known);
  if (earlier.empty()) return std::nullopt;
  const uint32_t oldest = source.CreationTime(source.facts().files.front().name);
  std::erase_if(spanning, [&](const Sighting& end) {
    return !IsOfThisBinlog(end.position, oldest) || !end.position.ProvablyCovers(boundary) ||
           !boundary.ProvablyCovers(*end.since);
  });
  std::erase_if(earlier, [&](const Sighting& start) {
    return !IsOfThisBinlog(start.position, oldest) || !boundary.ProvablyCovers(start.position);
  });

  for (size_t tries = 0; tries < kMostTries && !(spanning.empty() && earlier.empty()); ++tries) {
    try {
      if (!spanning.empty()) {
        return Route{archive.Open(
            TakeLatest(spanning, [](const Sighting& end) -> auto& { return *end.since; }).version)};
      }
      const Sighting start =
          TakeLatest(earlier, [](const Sighting& each) -> auto& { return each.position; });
      return Route{archive.Open(start.version), source::ReadDdl(source, start.position, boundary)};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kRefused && error.kind() != ErrorKind::kCorrupt) throw;
    }
  }
  return std::nullopt;
}

}  // namespace millrace::history
