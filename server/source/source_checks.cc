#include "server/source/source_checks.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace millrace::source {
namespace {

constexpr std::string_view kReload =
    "load the consumer's data again and give it a new cursor with `millrace cursor set`";
constexpr std::string_view kAccept =
    "do without them by `millrace cursor accept`, or load the consumer's data again and give it a "
    "new cursor with `millrace cursor set`";

void CheckFile(const ServerFacts& server, const Position& position) {
  if (position.file.empty()) {
    Fail(ErrorKind::kRefused, "the position is a GTID set, and the source's gtid_mode is not ON");
  }
  if (position.server_uuid != server.uuid) {
    Fail(ErrorKind::kRefused,
         "the position {}:{} belongs to the server {}, and this is {}; without GTIDs it means "
         "nothing here, so go back to that server, or {}",
         position.file, position.offset, position.server_uuid, server.uuid, kReload);
  }
  const auto file = std::ranges::find(server.files, position.file, &BinlogFile::name);
  if (file == server.files.end()) {
    Fail({ErrorKind::kRefused, Cause::kPurged},
         "the binlog file {} was purged or reset, and the source now has {} to {}; restore it, or "
         "{}",
         position.file, server.files.front().name, server.files.back().name, kReload);
  }
  if (position.offset > file->size) {
    Fail({ErrorKind::kRefused, Cause::kBinlogReset},
         "the offset {} lies beyond the {} bytes of {}, so the binlog was reset or cut short; {}",
         position.offset, file->size, file->name, kReload);
  }
}

// MariaDB's numbers count per domain, so other writes can take a server past the number of a
// transaction that it never had. The server id tells them apart.
void CheckNotDiverged(const ServerFacts& server, const GtidSet& seen) {
  for (const Gtid& end : seen.DomainEnds()) {
    if (std::ranges::none_of(server.binlog_state, [&end](const Gtid& last) {
          return last.mariadb == end.mariadb && last.number >= end.number;
        })) {
      Fail({ErrorKind::kRefused, Cause::kDiverged},
           "the source has diverged: it lacks the transaction {}, which was already read, and has "
           "later ones; use a server that has it, or {}",
           end.ToString(), kReload);
    }
  }
}

// Whether the position's file was removed by an ordinary purge, and not by a reset.
bool WasPurged(const ServerFacts& server, const Position& position) {
  const std::string& oldest = server.files.front().name;
  if (BinlogBaseName(position.file) == BinlogBaseName(oldest))
    return IsBefore(position.file, 0, oldest, 0);
  // A change of log_bin starts the numbers again. Unlike a reset, it leaves the GTIDs as purged.
  return position.gtids->IsSubsetOf(server.purged);
}

void CheckGtids(const ServerFacts& server, const Cursor& cursor) {
  GtidSet seen = *cursor.position.gtids;
  if (cursor.acknowledged && cursor.acknowledged->gtids) seen.Add(*cursor.acknowledged->gtids);
  if (cursor.delivered) seen.Add(*cursor.delivered);
  if (const GtidSet missing = seen.Minus(server.executed); !missing.empty()) {
    Fail({ErrorKind::kRefused, Cause::kMissingTransactions},
         "the source lacks the transactions {}, which were already read; a replica that is behind "
         "only needs time, otherwise use a server that has them, or {}",
         missing.Brief(), server.mariadb() ? kReload : kAccept);
  }
  CheckNotDiverged(server, seen);
  if (const GtidSet lost = server.purged.Minus(*cursor.position.gtids); !lost.empty()) {
    Fail({ErrorKind::kRefused, Cause::kPurged},
         "the source has purged the transactions {}, which are still needed; use a server that has "
         "them, or {}{}",
         lost.Brief(), server.mariadb() ? kReload : kAccept,
         cursor.acknowledged ? "; a prepared XA transaction was holding the cursor back" : "");
  }
  // After a reset, the GTID sets agree again once the server has logged as many transactions.
  const Position& position = cursor.position;
  if (server.MayReuseGtids(position) && !WasPurged(server, position)) CheckFile(server, position);
}

}  // namespace

bool ServerFacts::MayReuseGtids(const Position& position) const {
  if (position.server_uuid != uuid || position.file.empty() || !position.gtids) return false;
  const auto is_own = [this](const Gtid& end) { return end.mariadb->server_id == server_id; };
  return std::ranges::any_of(position.gtids->DomainEnds(), is_own) ||
         position.gtids->ToString().find(uuid) != std::string::npos;
}

bool ComesBefore(const std::vector<BinlogFile>& files, const Position& one, const Position& other) {
  if (BinlogBaseName(one.file) == BinlogBaseName(other.file)) {
    return IsBefore(one.file, one.offset, other.file, other.offset);
  }
  // Age counts from the end of the list. A base name that is no longer listed is the oldest.
  const auto age = [&files](const Position& position) {
    return std::ranges::find(files.rbegin(), files.rend(), BinlogBaseName(position.file),
                             [](const BinlogFile& file) { return BinlogBaseName(file.name); });
  };
  return age(one) > age(other);
}

void CheckNotReset(const Position& position, uint32_t created) {
  if (position.file_created != created) {
    Fail({ErrorKind::kRefused, Cause::kBinlogReset},
         "{} is not the file that the cursor was taken in, so the binlog was reset since; {}",
         position.file, kReload);
  }
}

void CheckSettings(const ServerFacts& server, const config::MysqlSettings& settings) {
  if (server.version < 50700) {
    Fail(ErrorKind::kRefused, "MySQL {} is too old; 5.7 or later is needed", server.version_text);
  }
  if (server.mariadb() && server.version < tsdb::kMariaDb + 100500) {
    Fail(ErrorKind::kRefused, "MariaDB {} is too old; 10.5 or later is needed",
         server.version_text);
  }
  if (!server.log_bin) {
    Fail(ErrorKind::kRefused, "the source writes no binlog; start it with log_bin and a server_id");
  }
  if (server.binlog_format != "ROW" && !settings.statements_as_text) {
    Fail(ErrorKind::kRefused,
         "the source's binlog_format is {}, which leaves rows out of the binlog; set it to ROW, or "
         "set millrace.instance.statement.text=true (--statements for tail) to get statements as "
         "text",
         server.binlog_format);
  }
  const std::vector<std::string>& images = settings.allowed_row_images;
  if (!images.empty() && std::ranges::count(images, server.row_image) == 0) {
    Fail(ErrorKind::kRefused,
         "the source's binlog_row_image is {}, and canal.instance.binlog.image allows only {}",
         server.row_image, Join(images, ","));
  }
  if (server.drops_replicated_changes) {
    Fail(ErrorKind::kRefused,
         "the source is a replica that keeps replicated changes out of its binlog; start it with "
         "{} if it no longer is one",
         server.mariadb() ? "log_slave_updates, or stop replication and empty gtid_slave_pos"
                          : "log_replica_updates (log_slave_updates before 8.0.26), or remove its "
                            "replication settings");
  }
}

void CheckCursor(const ServerFacts& server, const Cursor& cursor) {
  if (server.DumpsByGtid(cursor.position)) {
    CheckGtids(server, cursor);
    return;
  }
  CheckFile(server, cursor.position);
  if (cursor.acknowledged) CheckFile(server, *cursor.acknowledged);
}

}  // namespace millrace::source
