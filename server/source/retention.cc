#include "server/source/retention.h"

#include "base/text.h"
#include "server/mysql/server_error.h"

namespace millrace::source {
namespace {

constexpr uint64_t kRdsUnsetSeconds = 300;

uint64_t NumberOrZero(const std::string& text) { return ParseInteger<uint64_t>(text).value_or(0); }

// RDS purges from outside the server, whatever the server's own variables say.
Retention RdsRetention(Source& source) try {
  const std::vector<mysql::SqlConnection::Row> rows = source.sql().Query(
      "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'");
  const uint64_t hours = rows.empty() ? 0 : NumberOrZero(rows.front().at(0));
  return hours == 0 ? Retention{kRdsUnsetSeconds, Retention::Origin::kRdsUnset}
                    : Retention{hours * 3600, Retention::Origin::kRds};
} catch (const mysql::ServerError& error) {
  if (error.transient()) throw;
  return Retention{kRdsUnsetSeconds, Retention::Origin::kRdsUnreadable};
}

}  // namespace

Retention ReadRetention(Source& source) {
  // The table alone proves nothing, since a dump of an RDS server takes it along.
  if (source.Variable("basedir").find("/rdsdbbin/") != std::string::npos)
    return RdsRetention(source);
  if (source.Variable("binlog_expire_logs_auto_purge") == "OFF") return {};
  const uint64_t seconds = NumberOrZero(source.Variable("binlog_expire_logs_seconds"));
  return {seconds != 0 ? seconds : NumberOrZero(source.Variable("expire_logs_days")) * 86400};
}

}  // namespace millrace::source
