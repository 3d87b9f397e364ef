#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include "server/binlog/group_reader.h"
#include "server/mysql/sql_connection.h"
#include "server/source/replication_link.h"
#include "server/source/source_checks.h"

namespace millrace::source {

// A dump that has passed the checks and was started.
struct Dump {
  std::unique_ptr<ReplicationLink> link;
  Position from;  // As this server knows it.
  binlog::ReadMode mode;
};

// A visit to one MySQL server, by one thread. All its connections reach the same server, whatever
// stands behind the address.
class Source {
 public:
  // `settings` must outlive it.
  Source(const config::MysqlSettings& settings, std::stop_token stop);

  const ServerFacts& facts() const { return facts_; }
  // One of the global variables that were read at the start; empty if the server lacks it.
  std::string Variable(const std::string& name) const;
  mysql::SqlConnection& sql() { return sql_; }
  bool uses_tls() const { return uses_tls_; }
  void ThrowIfStopped() const;

  // Reads the files and GTID sets of facts() again.
  void Refresh();
  // File, offset, binlog-do-db, binlog-ignore-db and MySQL's GTID set.
  mysql::SqlConnection::Row BinlogStatus();
  // The end of the binlog. Its offset may be ahead of its GTID set by commits under way.
  Position Present();
  uint32_t CreationTime(const std::string& file);
  // Throws kRefused unless a dump would go on exactly at the cursor.
  void Check(const Cursor& from);
  // Checks first. A lasting dump gives an identity; a short scan gives none.
  Dump StartDump(const Cursor& from, const DumpIdentity* identity = nullptr);
  // Closes the connection that is kept for the first dump. A later dump makes a new one.
  void DropSpareLink();

 private:
  void ReadFacts();
  void ReadMariaDbGtids();
  std::vector<Gtid> MariaDbGtids(const std::string& expression);
  void RefuseAnonymousTransactions(const Position& position);
  std::string FirstGtidEvent(const BinlogFile& file, uint64_t offset);
  std::unique_ptr<ReplicationLink> DumpAfterCutFile(std::string_view message, Position from,
                                                    bool by_gtid, const DumpIdentity* identity);
  std::unique_ptr<ReplicationLink> TakeLink();

  const config::MysqlSettings& settings_;
  std::stop_token stop_;
  std::unique_ptr<ReplicationLink> spare_link_;
  bool uses_tls_;
  mysql::SqlConnection sql_;
  std::map<std::string, std::string> variables_;
  ServerFacts facts_;
  GtidSet unlogged_;  // What MariaDB has replicated without log_slave_updates.
};

}  // namespace millrace::source
