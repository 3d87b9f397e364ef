#include "server/history/rewind.h"

#include <algorithm>

#include "base/error.h"
#include "server/binlog/table_catalog.h"
#include "server/history/start.h"
#include "server/source/locate.h"
#include "server/source/scan.h"

namespace millrace::history {
namespace {

Position LocateTime(source::Source& source, int64_t seconds) {
  return *source::LocateStart(source, {.timestamp_ms = seconds * 1000});
}

// Replication keeps a statement's time and its server's id, though not always its text.
bool MayBeSame(const source::LoggedDdl& one, const source::LoggedDdl& other) {
  return one.origin.after.timestamp == other.origin.after.timestamp &&
         one.origin.after.server_id == other.origin.after.server_id &&
         tsdb::Summarize(one.statement).tables == tsdb::Summarize(other.statement).tables;
}

class DdlFinder : public source::ScanVisitor {
 public:
  explicit DdlFinder(const source::LoggedDdl& wanted) : wanted_(wanted) {}

  void OnStatement(const binlog::Event& event, const binlog::QueryEvent& query) override {
    found |= MayBeSame(wanted_, {binlog::ToStatement(query, reader().server_version()),
                                 binlog::OriginOf(event, reader())});
  }

  bool found = false;

 private:
  const source::LoggedDdl& wanted_;
};

// Whether this server ran `ddl` before `boundary`. If its binlog starts after the statement's time,
// there is no way to check, and the answer is yes.
bool RanBefore(source::Source& source, const source::LoggedDdl& ddl, const Position& boundary) {
  const uint32_t time = ddl.origin.after.timestamp;
  if (source.CreationTime(source.facts().files.front().name) >= time) return true;
  DdlFinder finder(ddl);
  source::Scan scan(source, LocateTime(source, time), finder);
  while (!finder.found && !scan.Passed(boundary)) scan.Step();
  return finder.found;
}

// Walks back from `version` over the changes that will be read again from `boundary`, which is the
// position at the time `since`. Returns nothing if the history does not reach back that far.
std::optional<std::string> VersionAt(source::Source& source, const SchemaHistory& schemas,
                                     std::string version, const Position& boundary, int64_t since) {
  std::vector<source::LoggedDdl> again = source::ReadDdl(source, boundary, source.Present());
  while (const std::optional<tsdb::VersionRecord> record =
             schemas.store().FindVersion(schemas.destination(), version)) {
    const tsdb::Origin origin = tsdb::OriginOf(*record);
    const uint32_t time = origin.after.timestamp;
    if (record->parent.empty()) {
      const auto may_be_included = [time](const source::LoggedDdl& ddl) {
        return time == 0 || ddl.origin.after.timestamp <= time;
      };
      return std::ranges::any_of(again, may_be_included) ? std::nullopt : std::optional(version);
    }
    const tsdb::Change change = tsdb::ChangeOf(*record);
    if (change.defined) {
      if (time < since) return version;
      version = record->parent;
      continue;
    }
    // A statement carries the time at which it began, so one from before `since` may still be read
    // again.
    const source::LoggedDdl read{change.statement, origin};
    const auto is_like = [&read](const source::LoggedDdl& ddl) { return MayBeSame(ddl, read); };
    auto same = std::ranges::find_if(again, [&](const source::LoggedDdl& ddl) {
      return ddl.statement.sql == read.statement.sql && is_like(ddl);
    });
    if (same == again.end()) {
      if (time < since && RanBefore(source, read, boundary)) return version;
      same = std::ranges::find_if(again, is_like);
    }
    if (same == again.end()) {
      Fail(ErrorKind::kRefused,
           "the source lacks the DDL that was read at {}; a replica that is behind only needs "
           "time, otherwise give the consumer a new cursor with `millrace cursor set`",
           origin.after.Brief());
    }
    again.erase(same);
    version = record->parent;
  }
  return std::nullopt;
}

}  // namespace

bool IsOfAnotherServer(const source::ServerFacts& server, const Cursor& cursor) {
  return !cursor.foreign() && !server.DumpsByGtid(cursor.position) &&
         cursor.position.server_uuid != server.uuid;
}

Cursor Rewind(source::Source& source, const SchemaHistory& schemas, const Cursor& cursor,
              std::chrono::seconds interval) {
  const int64_t time = cursor.position.timestamp;
  if (time == 0) source.Check(cursor);  // Refuses, as there is no time to go by.
  const Position present = source.Present();
  if (const Position next = LocateTime(source, time);
      !source::ComesBefore(source.facts().files, next, present)) {
    Fail(ErrorKind::kRefused,
         "the source has no transaction as recent as the cursor's time {}000; a replica that is "
         "behind only needs time",
         time);
  }
  const int64_t since = time - interval.count();
  Position boundary = LocateTime(source, since);
  const std::optional<std::string> version =
      VersionAt(source, schemas, cursor.schema_version, boundary, since);
  // The start of a file has no time, and the next switch of servers would need one.
  boundary.timestamp = std::max(boundary.timestamp, static_cast<uint32_t>(since));
  return version ? Cursor{boundary, *version} : StartAt(source, schemas, boundary);
}

}  // namespace millrace::history
