#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "proto/position.h"
#include "server/config/settings.h"
#include "server/mysql/packet_channel.h"
#include "server/mysql/server_error.h"

namespace millrace::mysql {

// A read-only SQL connection whose rows come as rows/selected.h wants them, and are never all held.
// For one thread at a time. `stop` ends any call.
class RowSession {
 public:
  using Row = std::vector<std::string>;  // NULL is empty.

  RowSession(const config::MysqlSettings& settings, const std::stop_token& stop);

  std::vector<Row> Query(const std::string& sql);
  // `visit` gets each row in the text protocol's form. If it returns false, the rest is dropped.
  void Scan(const std::string& sql, const std::function<bool(std::string_view row)>& visit);
  std::string Value(const std::string& expression) {
    return Query("SELECT " + expression).at(0).at(0);
  }

  // Throws kUnavailable if it has reached another server.
  void RequireServer(const std::string& uuid) const;
  const std::string& server_uuid() const { return server_uuid_; }
  uint32_t version() const { return version_; }
  bool mariadb() const;

 private:
  void Connect();

  const config::MysqlSettings settings_;
  const std::stop_token stop_;
  std::unique_ptr<PacketChannel> channel_;  // Null after an exchange that was cut short.
  std::string server_uuid_;
  uint32_t version_ = 0;
};

// The values of such a row, which they borrow from.
std::vector<std::optional<std::string_view>> ValuesOf(std::string_view row);

// The error's text, unless that may quote a row or a value of the statement.
std::string WithoutValues(const ServerError& error);

}  // namespace millrace::mysql
