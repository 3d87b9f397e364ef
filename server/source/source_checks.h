#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/cursor.h"
#include "server/config/settings.h"
#include "tsdb/statement.h"

namespace millrace::source {

struct BinlogFile {
  std::string name;
  uint64_t size = 0;
};

// ServerFacts holds a source's settings and the state of its binlog at one moment.
struct ServerFacts {
  std::string version_text;
  uint32_t version = 0;
  std::string uuid;
  uint32_t server_id = 0;
  std::string charset;
  bool fold_names = false;
  bool log_bin = false;
  std::string binlog_format;
  std::string row_image;
  bool drops_replicated_changes = false;  // It is a replica that does not log its updates.
  bool gtid_mode = false;
  GtidSet executed;
  GtidSet purged;
  std::vector<Gtid> binlog_state;  // MariaDB's last GTID of each domain and server.
  std::vector<BinlogFile> files;   // Oldest first.

  bool mariadb() const { return tsdb::IsMariaDb(version); }
  bool IsMySqlSince(uint32_t first) const { return !mariadb() && version >= first; }
  bool DumpsByGtid(const Position& from) const { return gtid_mode && from.gtids; }
  // Whether `position` was taken on this server and includes GTIDs that the server itself issued.
  // After a binlog reset, the server would issue the same GTIDs for other transactions.
  bool MayReuseGtids(const Position& position) const;
  // Returns `sql` as a statement of this server, with `database` as its default database.
  tsdb::Statement StatementOf(const std::string& sql, const std::string& database) const {
    return {.sql = sql, .database = database, .server_version = version, .server_charset = charset};
  }
};

// Whether `one` lies before `other` in the binlog of a server that lists `files`. After a change of
// log_bin, the names alone do not tell.
bool ComesBefore(const std::vector<BinlogFile>& files, const Position& one, const Position& other);

// Throws kRefused, with the way out, unless the server's binlog holds every change as rows.
void CheckSettings(const ServerFacts& server, const config::MysqlSettings& settings);
// Throws likewise unless a dump from `cursor` would resume exactly where the consumer stands.
void CheckCursor(const ServerFacts& server, const Cursor& cursor);
// Throws likewise unless the position was taken in the file that was begun at `created`.
void CheckNotReset(const Position& position, uint32_t created);

}  // namespace millrace::source
