#include "server/binlog/housekeeping.h"

#include "tsdb/write_parser.h"

namespace millrace::binlog {
namespace {

// Those of Amazon RDS and of Aliyun RDS. The server allows no trigger in this database.
bool IsServiceTable(const tsdb::TableName& name) {
  return name.database == "mysql" &&
         (name.table.starts_with("rds_") || name.table == "ha_health_check");
}

}  // namespace

bool IsHousekeeping(const tsdb::Statement& statement, const tsdb::StatementSummary& summary,
                    const filter::TableFilter& filter) {
  // No database or table has this name, since none may end in a blank.
  constexpr std::string_view kAnyName = "any ";
  return summary.tables.size() == 1 && IsServiceTable(summary.tables.front()) &&
         filter.Allows(kAnyName, kAnyName) && tsdb::WritesAlone(statement, summary.tables.front());
}

}  // namespace millrace::binlog
