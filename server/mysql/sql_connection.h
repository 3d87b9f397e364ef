#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "server/config/settings.h"
#include "server/mysql/session.h"
#include "tsdb/sql_database.h"

namespace sql {
class Connection;
}

namespace millrace::mysql {

// VerifiedPeer names a server that LogIn has reached, and whose certificate it has checked.
struct VerifiedPeer {
  std::string address;
  std::string fingerprint;  // Of its TLS certificate; empty without TLS.
};

enum class Statements { kOne, kMany };  // How many statements one call may hold.

// SqlConnection is an SQL session that runs on Connector/C++. Use it unless you stream rows or read
// the binlog, which RowSession is for. Whoever opens it owns it, and one thread at a time may call
// it. An error of the server or the connector throws ServerError. Once `stop` is requested, each
// call throws kCancelled at once, and the connection is unusable. Closing never waits for the
// server.
class SqlConnection final : public tsdb::SqlSession {
 public:
  // The connector can neither require TLS nor check a chain without checking the host name, and it
  // would fall back to plaintext. So it is pinned to the certificate that `peer` showed.
  SqlConnection(const config::MysqlSettings& settings, const VerifiedPeer& peer,
                const SessionOptions& session, std::stop_token stop,
                Statements statements = Statements::kOne);
  // Use this if you have no VerifiedPeer. With TLS, it first logs in by LogIn to get one.
  static std::unique_ptr<SqlConnection> Open(const config::MysqlSettings& settings,
                                             const SessionOptions& session,
                                             std::stop_token stop = {},
                                             Statements statements = Statements::kOne);

  // The pool calls this when it lends the connection to another caller.
  void set_stop(std::stop_token stop) { stop_ = std::move(stop); }

  // It expires when the connection is closed.
  std::weak_ptr<const void> lifetime() const { return connection_; }

  std::vector<Row> Query(const std::string& sql) override;
  // Runs statements that return no rows, and stops at the first that fails. Returns the value of
  // the expression `outcome`: by default, how many rows the last one matched. Needs
  // Statements::kMany.
  int64_t Execute(const std::string& sql, std::string_view outcome = "ROW_COUNT()");

 private:
  std::stop_token stop_;
  std::shared_ptr<sql::Connection> connection_;  // A cancelled call shares it until that call ends.
};

}  // namespace millrace::mysql
