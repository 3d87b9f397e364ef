#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/sql_text.h"
#include "server/config/settings.h"
#include "server/mysql/session.h"
#include "tsdb/sql_database.h"

namespace sql {
class Connection;
}

namespace millrace::mysql {

// A server that the replication client has reached and checked.
struct VerifiedPeer {
  std::string address;
  std::string fingerprint;  // Of its TLS certificate; empty without TLS.
};

enum class Statements { kOne, kMany };  // In one call.

// Blocking SQL through Connector/C++. Every failure of the server is a ServerError. Once `stop` is
// requested, each call throws kCancelled at once, and the connection is of no further use. Closing
// never waits for the server.
class SqlConnection final : public tsdb::SqlSession {
 public:
  // The connector can neither require TLS nor check a chain without the host name, and would fall
  // back to plaintext. So it is held to the very certificate that `peer` showed.
  SqlConnection(const config::MysqlSettings& settings, const VerifiedPeer& peer,
                const SessionOptions& session, std::stop_token stop,
                Statements statements = Statements::kOne);
  ~SqlConnection() override;
  // For a server that nothing else connects to; it finds the peer itself.
  static std::unique_ptr<SqlConnection> Open(const config::MysqlSettings& settings,
                                             const SessionOptions& session,
                                             std::stop_token stop = {},
                                             Statements statements = Statements::kOne);

  // For a connection that passes to another user.
  void set_stop(std::stop_token stop) { stop_ = std::move(stop); }

  std::vector<Row> Query(const std::string& sql) override;
  // Runs statements that give no rows, up to the first that fails. Returns the number `outcome`,
  // which is by default how many rows the last one found.
  int64_t Execute(const std::string& sql, std::string_view outcome = "ROW_COUNT()");
  std::string Quote(std::string_view text) const;  // As a literal.

 private:
  std::stop_token stop_;
  std::shared_ptr<sql::Connection> connection_;  // Shared with a cancelled call until that ends.
};

}  // namespace millrace::mysql
