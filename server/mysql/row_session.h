#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "server/config/settings.h"
#include "server/mysql/packet_channel.h"
#include "server/mysql/server_error.h"
#include "server/mysql/session.h"
#include "tsdb/sql_database.h"

namespace millrace::mysql {

// These options give a read-only session, with values in the form that rows/selected.h decodes.
inline constexpr SessionOptions kReadRows{.sql_mode = "ALLOW_INVALID_DATES",
                                          .utc = true,
                                          .binary_results = true,
                                          .read_only = true,
                                          .lock_wait_seconds = 1,
                                          .sort_bytes = 16384};

// RowSession is an SQL session that runs on our own packets. Unlike Connector/C++, it hands over
// rows without copying them, drops a large result at once, and can go on to read the binlog.
// Whoever opens it owns it, and one thread at a time may call it. It fails as LogIn and
// PacketChannel do. A query that fails or is dropped closes the connection, and so ends any
// transaction; the next query connects again, and throws kUnavailable if another server answers.
class RowSession final : public tsdb::SqlSession {
 public:
  RowSession(config::MysqlSettings settings, std::stop_token stop,
             const SessionOptions& options = kReadRows);

  std::vector<Row> Query(const std::string& sql) override;
  // `visit` gets each row in the text protocol's encoding, and returns false to drop the rest.
  void Scan(const std::string& sql, const std::function<bool(std::string_view row)>& visit);
  // For commands other than queries. Do not call it after a query has closed the connection.
  PacketChannel& channel() const { return *channel_; }

  // Throws kUnavailable unless the session has reached the server with this UUID.
  void RequireServer(const std::string& uuid) const;
  const std::string& server_uuid() const { return server_uuid_; }
  uint32_t version() const { return version_; }
  bool mariadb() const;

 private:
  void Connect();

  config::MysqlSettings settings_;
  std::stop_token stop_;
  SessionOptions options_;
  std::unique_ptr<PacketChannel> channel_;  // Null after a query that failed or was dropped.
  std::string server_uuid_;
  uint32_t version_ = 0;
};

// Splits a row from Scan into values that point into it. Throws kCorrupt if it is malformed.
std::vector<std::optional<std::string_view>> ValuesOf(std::string_view row);

// Returns the error's text, or only its code if the text may quote a row or a literal.
std::string WithoutValues(const ServerError& error);

}  // namespace millrace::mysql
