#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include "server/binlog/group_reader.h"
#include "server/mysql/sql_connection.h"
#include "server/source/replication_link.h"
#include "server/source/source_checks.h"

namespace millrace::source {

// Dump is a binlog dump that has passed the checks and has started.
struct Dump {
  std::unique_ptr<ReplicationLink> link;
  Position from;  // Without a file and offset if those belong to another server.
  binlog::ReadMode mode;
};

// Source holds the connections to one server, and checks that they all reach that same server. Its
// creator owns it, and one thread at a time may call it. Calls throw kUnavailable if a retry may
// help, kRefused if the server cannot be used, kCancelled after `stop`, or a mysql::ServerError.
class Source {
 public:
  // `settings` must outlive it.
  Source(const config::MysqlSettings& settings, std::stop_token stop);

  const config::MysqlSettings& settings() const { return settings_; }
  const ServerFacts& facts() const { return facts_; }
  // Returns one of the global variables that the constructor read, or "" if the server lacks it.
  std::string Variable(const std::string& name) const;
  mysql::SqlConnection& sql() { return sql_; }
  bool uses_tls() const { return uses_tls_; }

  // Reads the files and GTID sets of facts() again.
  void Refresh();
  // Returns the file, offset, binlog-do-db, binlog-ignore-db and MySQL's GTID set.
  mysql::SqlConnection::Row BinlogStatus();
  // These two return the rows of SHOW REPLICA STATUS and SHOW REPLICAS. They are not for MariaDB,
  // where they need a privilege that Canal's account does not have.
  std::vector<mysql::SqlConnection::Row> ReplicaStatus();
  std::vector<mysql::SqlConnection::Row> Replicas();
  // Returns the end of the binlog. During commits, its offset may be ahead of its GTID set.
  Position Present();
  uint32_t CreationTime(const std::string& file);
  // Throws kRefused unless a dump would resume exactly at the cursor.
  void Check(const Cursor& from);
  // Calls Check, and starts the dump. A stream passes its identity; a short scan passes none.
  Dump StartDump(const Cursor& from, const DumpIdentity* identity = nullptr);
  // Closes the connection that is kept for the first dump. A later dump makes a new one.
  void DropSpareLink();

 private:
  void ReadFacts();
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

// A Connector connects to the server that a stream is reading.
using Connector = std::function<std::unique_ptr<Source>()>;

}  // namespace millrace::source
