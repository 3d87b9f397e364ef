#pragma once

#include <functional>
#include <memory>

#include "server/mysql/server_error.h"
#include "server/mysql/sql_connection.h"

namespace millrace::apply {

using SqlRow = mysql::SqlConnection::Row;

inline constexpr std::string_view kRowsSqlMode =
    "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION";

// TargetSession is a connection to the target, in UTC and without foreign key checks. It connects
// on first use, and again after a failure. One thread at a time may use it.
class TargetSession {
 public:
  using Work = std::function<void(mysql::SqlConnection&)>;

  // `settings` must outlive it. `on_connect` runs first on each new connection.
  explicit TargetSession(const config::MysqlSettings& settings, Work on_connect = {})
      : settings_(settings), on_connect_(std::move(on_connect)) {}

  // Runs `work`. Any failure closes the connection, which rolls back. MySQL's errors are stripped
  // of row values, and thrown as kUnavailable if waiting may help, else as kRefused.
  void Use(const Work& work);
  // The connection's max_allowed_packet. It is valid inside Use.
  size_t packet_bytes() const { return packet_bytes_; }
  void Close() { connection_.reset(); }

 private:
  const config::MysqlSettings& settings_;
  Work on_connect_;
  std::unique_ptr<mysql::SqlConnection> connection_;
  size_t packet_bytes_ = 0;
};

// Whether the error comes from the target's state and not the statement, so that waiting may help.
bool MayHeal(const mysql::ServerError& error);

// These convert a ServerError as Use does, and put `context` or the target's address in front.
Error TargetError(std::string_view context, const mysql::ServerError& error);
inline Error TargetError(const config::MysqlSettings& target, const mysql::ServerError& error) {
  return TargetError("the target " + target.address().ToString(), error);
}

inline bool FindsRow(tsdb::SqlSession& sql, const std::string& query) {
  return !sql.Query(query).empty();
}

// Returns nothing if the target refuses the query. A transient error is still thrown.
std::optional<std::vector<SqlRow>> TryQuery(mysql::SqlConnection& sql, const std::string& query);

}  // namespace millrace::apply
