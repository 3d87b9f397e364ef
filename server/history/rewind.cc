#include "server/history/rewind.h"

#include <algorithm>

#include "proto/error.h"
#include "server/history/start.h"
#include "server/source/locate.h"
#include "server/source/scan.h"

namespace millrace::history {
namespace {

// Replication keeps a statement's time and its server's id, though not always its text.
bool IsSameDdl(const source::LoggedDdl& here, const tsdb::Origin& origin,
               const tsdb::Statement& statement) {
  return here.origin.after.timestamp == origin.after.timestamp &&
         here.origin.after.server_id == origin.after.server_id &&
         tsdb::Summarize(here.statement).tables == tsdb::Summarize(statement).tables;
}

// Goes back from `version` over the changes that are among `again`, the DDL that will be read.
// Nothing if the history does not reach back that far.
std::optional<std::string> VersionBefore(const Archive& archive, std::string version,
                                         std::vector<source::LoggedDdl> again, int64_t since) {
  while (const std::optional<tsdb::VersionRecord> record =
             archive.store().FindVersion(archive.destination(), version)) {
    const tsdb::Origin origin = tsdb::OriginOf(*record);
    const uint32_t time = origin.after.timestamp;
    if (record->parent.empty()) {
      const auto may_be_included = [time](const source::LoggedDdl& ddl) {
        return time == 0 || ddl.origin.after.timestamp <= time;
      };
      return std::ranges::any_of(again, may_be_included) ? std::nullopt : std::optional(version);
    }
    const tsdb::Change change = tsdb::ChangeOf(*record);
    const auto same = std::ranges::find_if(again, [&](const source::LoggedDdl& ddl) {
      return !change.defined && IsSameDdl(ddl, origin, change.statement);
    });
    if (same != again.end()) {
      again.erase(same);
    } else if (time < since) {
      return version;
    } else if (!change.defined) {
      Fail(ErrorKind::kRefused,
           "the source lacks the DDL that was read at {}; a replica that is behind only needs "
           "time, otherwise give the consumer a new cursor with `millrace cursor set`",
           origin.after.ToString());
    }
    version = record->parent;
  }
  return std::nullopt;
}

}  // namespace

bool IsOfAnotherServer(const source::ServerFacts& server, const Cursor& cursor) {
  return !cursor.foreign() && !server.DumpsByGtid(cursor.position) &&
         cursor.position.server_uuid != server.uuid;
}

Cursor Rewind(source::Source& source, const Archive& archive, const Cursor& cursor,
              std::chrono::seconds interval) {
  const int64_t time = cursor.position.timestamp;
  if (time == 0) source.Check(cursor);  // Refuses, as there is no time to go by.
  const auto locate = [&source](int64_t seconds) {
    return *source::LocateStart(source, {.timestamp_ms = seconds * 1000});
  };
  const Position present = source.Present();
  if (const Position next = locate(time);
      !IsBefore(next.file, next.offset, present.file, present.offset)) {
    Fail(ErrorKind::kRefused,
         "the source has no transaction as recent as the cursor's time {}000; a replica that is "
         "behind only needs time",
         time);
  }
  const int64_t since = time - interval.count();
  Position boundary = locate(since);
  const std::optional<std::string> version = VersionBefore(
      archive, cursor.schema_version, source::ReadDdl(source, boundary, present), since);
  // The top of a file has no time, and another switch would need one.
  boundary.timestamp = std::max(boundary.timestamp, static_cast<uint32_t>(since));
  return version ? Cursor{boundary, *version} : StartAt(source, archive, boundary);
}

}  // namespace millrace::history
