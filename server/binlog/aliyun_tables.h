#pragma once

#include <optional>
#include <string_view>

#include "server/rows/table_map.h"
#include "tsdb/table.h"

// What Aliyun RDS logs and does not show to its accounts. The names and types are those that
// Canal's LogEventConvert delivers.
namespace millrace::binlog {

// The column that it appends to a table without a unique key.
inline constexpr std::string_view kAliyunRowId = "__#alibaba_rds_row_id#__";

// Whether the rows of `map` look like those of `table` with that column.
bool MayEndInRowId(const rows::TableMapHead& map, const tsdb::Table& table);
tsdb::Table WithRowId(tsdb::Table table, bool as_key);

// The definition of mysql.ha_health_check, if `map` is of that table and has its shape.
std::optional<tsdb::Table> HealthCheckTable(const rows::TableMapHead& map);

}  // namespace millrace::binlog
