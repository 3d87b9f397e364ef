#pragma once

#include <optional>
#include <string_view>

#include "server/rows/table_map.h"
#include "tsdb/table.h"

// These functions define the table and the column that Aliyun RDS logs but hides from its accounts.
// The names and types are those that Canal's LogEventConvert delivers.

namespace millrace::binlog {

// Aliyun RDS appends this column to a table that has no unique key.
inline constexpr std::string_view kAliyunRowId = "__#alibaba_rds_row_id#__";

// Whether `map` has the columns of `table`, and then one that could be kAliyunRowId.
bool MayEndInRowId(const rows::TableMapHead& map, const tsdb::Table& table);
tsdb::Table WithRowId(tsdb::Table table, bool as_key);

// The definition of mysql.ha_health_check, if `map` is of that table and has its shape.
std::optional<tsdb::Table> HealthCheckTable(const rows::TableMapHead& map);

}  // namespace millrace::binlog
