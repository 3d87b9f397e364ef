#include "server/source/locate.h"

#include <algorithm>

#include "base/error.h"
#include "server/source/scan.h"

namespace millrace::source {
namespace {

// A GroupTest is called at the end of each group, with the boundary after the group.
using GroupTest = std::function<bool(const binlog::Group& group, const Position& after)>;

class GroupFinder : public ScanVisitor {
 public:
  explicit GroupFinder(GroupTest test) : test_(std::move(test)) {}

  void OnStart(const binlog::GroupReader& reader) override {
    ScanVisitor::OnStart(reader);
    before_ = reader.position();
  }
  void OnEnd() override {
    const binlog::Group& group = reader().group();
    if (!test_(group, reader().position())) return;
    found = {before_, reader().position(), group};
    found->group.gtid = nullptr;
    if (group.gtid != nullptr) found->gtid = group.gtid->gtid();
  }

  std::optional<FoundGroup> found;

 private:
  GroupTest test_;
  Position before_;
};

// Finds the first group from the top of `file` on that passes, or an empty one at the binlog's end.
FoundGroup FindGroup(Source& source, const std::string& file, const GroupTest& test) {
  Position end = source.Present();
  end.gtids.reset();
  GroupFinder finder(test);
  Scan scan(source, TopOf(source, file), finder);
  while (!finder.found && !scan.Passed(end)) scan.Step();
  if (finder.found) return *finder.found;
  scan.reader().AdoptGtids();
  return {scan.reader().position(), scan.reader().position()};
}

// Finds the group that holds an offset, or the next one.
FoundGroup FindGroupAt(Source& source, const std::string& file, uint64_t offset) {
  source.Refresh();
  const Position place{.server_uuid = source.facts().uuid, .file = file, .offset = offset};
  CheckCursor(source.facts(), {place});
  return FindGroup(source, file, [&](const binlog::Group& /*group*/, const Position& after) {
    return ComesBefore(source.facts().files, place, after);
  });
}

Position LocateTime(Source& source, std::string file, int64_t seconds) {
  if (file.empty()) {
    source.Refresh();
    file = FileAt(source.facts(), seconds, std::bind_front(&Source::CreationTime, &source));
  }
  const auto is_due = [seconds](const binlog::Group& group, const Position& /*after*/) {
    return std::max({group.start.timestamp, group.end.timestamp, group.commit_time}) >= seconds;
  };
  return FindGroup(source, file, is_due).before;
}

// Whether `foreign` names an event of `found`, by its offset, server id and time.
bool Holds(const FoundGroup& found, const Position& foreign) {
  const binlog::Group& group = found.group;
  if (found.before.file != foreign.file) return false;
  const auto is_named = [&foreign](const binlog::EventPlace& place) {
    return place.offset == foreign.offset &&
           (foreign.server_id == 0 || place.server_id == foreign.server_id) &&
           (foreign.timestamp == 0 || place.timestamp == foreign.timestamp);
  };
  // XA END, and the DDL of a CREATE ... SELECT, lie between the group's BEGIN and its end.
  const bool inside = group.begin.offset < foreign.offset && foreign.offset < group.end.offset &&
                      group.end.server_id == foreign.server_id &&
                      group.begin.timestamp <= foreign.timestamp &&
                      foreign.timestamp <= group.end.timestamp;
  return is_named(group.end) || (group.transactional && (is_named(group.begin) || inside));
}

// The events of a compressed transaction all have one offset, so its BEGIN may be meant.
bool NamesTheEnd(const FoundGroup& found, const Position& foreign) {
  const binlog::Group& group = found.group;
  return group.end.offset == foreign.offset &&
         !(group.transactional && group.begin.offset == foreign.offset);
}

}  // namespace

std::string FileAt(const ServerFacts& server, int64_t seconds,
                   const std::function<uint32_t(const std::string& file)>& created) {
  const auto later = std::ranges::partition_point(
      server.files, [&](const BinlogFile& file) { return created(file.name) < seconds; });
  if (later != server.files.begin()) return (later - 1)->name;
  const std::string& oldest = server.files.front().name;
  if (oldest.ends_with(".000001") && server.purged.empty()) return oldest;
  Fail({ErrorKind::kRefused, Cause::kPurged},
       "the binlog at the time {}000 was purged: the oldest file, {}, was begun at {}000; choose "
       "a later timestamp, or start from that file by name",
       seconds, oldest, created(oldest));
}

Position ResumeByGtids(const std::optional<FoundGroup>& found, const Position& foreign) {
  Position position{
      .gtids = foreign.gtids, .timestamp = foreign.timestamp, .server_id = foreign.server_id};
  if (!found || !found->gtid || !Holds(*found, foreign) || NamesTheEnd(*found, foreign))
    return position;
  // Canal's first cursor includes the GTID of a transaction of which only the BEGIN was read.
  // MariaDB's GTID cannot be subtracted: its position has to name the transaction before.
  if (found->gtid->mariadb)
    return position.gtids->Contains(*found->gtid) ? found->before : position;
  GtidSet unfinished;
  unfinished.Add(*found->gtid);
  position.gtids = position.gtids->Minus(unfinished);
  return position;
}

uint32_t TimeAfter(Source& source, const Position& boundary) {
  const Position end = source.Present();
  GroupFinder finder([](const binlog::Group&, const Position&) { return true; });
  if (!boundary.ProvablyCovers(end)) {
    for (Scan scan(source, boundary, finder); !finder.found && !scan.Passed(end);) scan.Step();
  }
  return finder.found ? finder.found->group.end.timestamp : std::time(nullptr);
}

std::optional<Position> LocateStart(Source& source, const config::StartSettings& start) {
  if (start.gtids) return Position{.gtids = start.gtids};
  if (start.timestamp_ms && !start.offset) {
    return LocateTime(source, start.file, *start.timestamp_ms / 1000);
  }
  if (start.file.empty()) return std::nullopt;
  return FindGroupAt(source, start.file, start.offset.value_or(binlog::kFirstEventOffset)).before;
}

Position LocateForeign(Source& source, const Position& foreign) {
  source.Refresh();
  const ServerFacts& server = source.facts();
  if (server.DumpsByGtid(foreign)) {
    const auto file = std::ranges::find(server.files, foreign.file, &BinlogFile::name);
    if (file == server.files.end() || foreign.offset >= file->size)
      return ResumeByGtids({}, foreign);
    return ResumeByGtids(FindGroupAt(source, foreign.file, foreign.offset), foreign);
  }
  if (foreign.file.empty()) {
    if (foreign.timestamp == 0) CheckCursor(server, {foreign});
    return LocateTime(source, "", foreign.timestamp);
  }
  return ResumeByOffset(FindGroupAt(source, foreign.file, foreign.offset), foreign,
                        server.server_id);
}

Position ResumeByOffset(const FoundGroup& found, const Position& foreign, uint32_t source_id) {
  if (Holds(found, foreign)) {
    // A DDL statement may not have been acknowledged, so it is sent again, as Canal does.
    const bool done = NamesTheEnd(found, foreign) && found.group.transactional;
    return done ? found.after : found.before;
  }
  // A person names a boundary, without the time of the event that follows it.
  const bool at_boundary = found.before.file == foreign.file &&
                           found.before.offset == foreign.offset &&
                           (foreign.server_id == 0 || foreign.server_id == found.before.server_id ||
                            foreign.server_id == source_id);
  if (at_boundary || foreign.offset <= binlog::kFirstEventOffset) return found.before;
  Fail({ErrorKind::kRefused, Cause::kBinlogReset},
       "the stored cursor names an event of server id {} at {}:{} and the time {}000, and this "
       "source has no such event there; it is another server, or its binlog was reset",
       foreign.server_id, foreign.file, foreign.offset, foreign.timestamp);
}

}  // namespace millrace::source
