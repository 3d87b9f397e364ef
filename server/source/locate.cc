#include "server/source/locate.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "server/source/scan.h"

namespace millrace::source {
namespace {

struct FoundGroup {
  Position before;
  Position after;
  binlog::Group group;  // Without its GTID.
  std::optional<Gtid> gtid;
};

// Called at the end of each group, with the boundary behind it.
using GroupTest = std::function<bool(const binlog::Group& group, const Position& after)>;

class GroupFinder : public ScanVisitor {
 public:
  explicit GroupFinder(GroupTest test) : test_(std::move(test)) {}

  void OnStart(const binlog::GroupReader& reader) override {
    reader_ = &reader;
    before_ = reader.position();
  }
  void OnEnd() override {
    const binlog::Group& group = reader_->group();
    if (!test_(group, reader_->position())) return;
    found = {before_, reader_->position(), group};
    found->group.gtid = nullptr;
    if (group.gtid != nullptr) found->gtid = group.gtid->gtid();
  }

  std::optional<FoundGroup> found;

 private:
  GroupTest test_;
  const binlog::GroupReader* reader_ = nullptr;
  Position before_;
};

// The first group from the top of `file` on that passes; else an empty one at the binlog's end.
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

// The group that holds an offset, or the next one.
FoundGroup FindGroupAt(Source& source, const std::string& file, uint64_t offset) {
  source.Refresh();
  const Position place{.server_uuid = source.facts().uuid, .file = file, .offset = offset};
  CheckCursor(source.facts(), {place});
  return FindGroup(source, file, [&](const binlog::Group& /*group*/, const Position& after) {
    return ComesBefore(source.facts().files, place, after);
  });
}

// The file to search from for a time.
std::string FileAt(Source& source, int64_t seconds) {
  source.Refresh();
  const std::vector<BinlogFile> files = source.facts().files;
  const auto later = std::ranges::partition_point(
      files, [&](const BinlogFile& file) { return source.CreationTime(file.name) < seconds; });
  if (later != files.begin()) return (later - 1)->name;
  if (!files.front().name.ends_with(".000001") || !source.facts().purged.empty()) {
    Fail({ErrorKind::kRefused, Cause::kPurged},
         "the binlog at the time {}000 was purged: the oldest file, {}, was begun at {}000; choose "
         "a later timestamp, or start from that file by name",
         seconds, files.front().name, source.CreationTime(files.front().name));
  }
  return files.front().name;
}

Position LocateTime(Source& source, const std::string& file, int64_t seconds) {
  const auto is_due = [seconds](const binlog::Group& group, const Position& /*after*/) {
    return std::max({group.start.timestamp, group.end.timestamp, group.commit_time}) >= seconds;
  };
  return FindGroup(source, file.empty() ? FileAt(source, seconds) : file, is_due).before;
}

// Whether the event that a foreign position names is one of `found`, with its server and time.
bool Holds(const FoundGroup& found, const Position& foreign) {
  const binlog::Group& group = found.group;
  if (found.before.file != foreign.file) return false;
  const auto is_named = [&foreign](const binlog::EventPlace& place) {
    return place.offset == foreign.offset &&
           (foreign.server_id == 0 || place.server_id == foreign.server_id) &&
           (foreign.timestamp == 0 || place.timestamp == foreign.timestamp);
  };
  // XA END, and the DDL of a CREATE ... SELECT, lie between the two.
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

Position LocateForeignGtids(Source& source, const Position& foreign) {
  Position position{
      .gtids = foreign.gtids, .timestamp = foreign.timestamp, .server_id = foreign.server_id};
  const std::vector<BinlogFile>& files = source.facts().files;
  const auto file = std::ranges::find(files, foreign.file, &BinlogFile::name);
  if (file == files.end() || foreign.offset >= file->size) return position;
  // Canal's first cursor counts a transaction of which only the BEGIN was read.
  const FoundGroup found = FindGroupAt(source, foreign.file, foreign.offset);
  if (Holds(found, foreign) && !NamesTheEnd(found, foreign) && found.gtid) {
    // A position of MariaDB has to name the transaction before.
    if (found.gtid->mariadb) return position.gtids->Contains(*found.gtid) ? found.before : position;
    GtidSet unfinished;
    unfinished.Add(*found.gtid);
    position.gtids = position.gtids->Minus(unfinished);
  }
  return position;
}

}  // namespace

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
  if (source.facts().DumpsByGtid(foreign)) return LocateForeignGtids(source, foreign);
  if (foreign.file.empty()) {
    if (foreign.timestamp == 0) CheckCursor(source.facts(), {foreign});
    return LocateTime(source, "", foreign.timestamp);
  }
  const FoundGroup found = FindGroupAt(source, foreign.file, foreign.offset);
  if (Holds(found, foreign)) {
    // By file and offset Canal sends a DDL again too; it may not have been acknowledged.
    const bool done = NamesTheEnd(found, foreign) && found.group.transactional;
    return done ? found.after : found.before;
  }
  // A person names a boundary, which says nothing of the event behind it.
  const bool at_boundary = found.before.file == foreign.file &&
                           found.before.offset == foreign.offset &&
                           (foreign.server_id == 0 || foreign.server_id == found.before.server_id ||
                            foreign.server_id == source.facts().server_id);
  if (at_boundary || foreign.offset <= binlog::kFirstEventOffset) return found.before;
  Fail({ErrorKind::kRefused, Cause::kBinlogReset},
       "the stored cursor names an event of server id {} at {}:{} and the time {}000, and this "
       "source has no such event there; it is another server, or its binlog was reset",
       foreign.server_id, foreign.file, foreign.offset, foreign.timestamp);
}

}  // namespace millrace::source
