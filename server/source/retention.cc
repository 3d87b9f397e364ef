#include "server/source/retention.h"

#include "base/text.h"
#include "server/mysql/server_error.h"

namespace millrace::source {
namespace {

constexpr uint64_t kRdsUnsetSeconds = 300;

}  // namespace

Retention Retention::OfVariables(std::string_view auto_purge, std::string_view seconds,
                                 std::string_view days) {
  if (auto_purge == "OFF") return {};
  return {NumberOrZero(seconds) != 0 ? NumberOrZero(seconds) : NumberOrZero(days) * 86400};
}

Retention Retention::OfRds(std::string_view hours) {
  if (NumberOrZero(hours) == 0) return {kRdsUnsetSeconds, Origin::kRdsUnset};
  return {NumberOrZero(hours) * 3600, Origin::kRds};
}

// RDS purges from outside the server, whatever the variables say. It is recognised by its basedir,
// because a dump of an RDS server carries the table rds_configuration to other servers.
Retention ReadRetention(Source& source) try {
  if (source.Variable("basedir").find("/rdsdbbin/") == std::string::npos) {
    return Retention::OfVariables(source.Variable("binlog_expire_logs_auto_purge"),
                                  source.Variable("binlog_expire_logs_seconds"),
                                  source.Variable("expire_logs_days"));
  }
  const auto rows = source.sql().Query(
      "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'");
  return Retention::OfRds(rows.empty() ? "" : rows.front().at(0));
} catch (const mysql::ServerError& error) {
  if (error.transient()) throw;
  return {kRdsUnsetSeconds, Retention::Origin::kRdsUnreadable};
}

}  // namespace millrace::source
