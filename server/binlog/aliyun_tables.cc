#include "server/binlog/aliyun_tables.h"

#include <algorithm>

#include "server/rows/mapped_column.h"

namespace millrace::binlog {

using tsdb::ColumnType;

bool MayEndInRowId(const rows::TableMapHead& map, const tsdb::Table& table) {
  const auto rules_it_out = [](const tsdb::Column& column) {
    return column.in_primary_key || column.auto_increment;
  };
  if (map.of_mariadb || std::ranges::any_of(table.columns, rules_it_out)) return false;
  const rows::MappedColumns mapped = rows::ParseColumns(map);
  if (mapped.has_names || mapped.columns.size() != table.columns.size() + 1) return false;
  const rows::MappedColumn& last = mapped.columns.back();
  return last.type == ColumnType::kBigInt && !last.is_nullable;
}

tsdb::Table WithRowId(tsdb::Table table, bool as_key) {
  table.columns.push_back({.name = std::string(kAliyunRowId),
                           .type = ColumnType::kBigInt,
                           .type_text = "bigint",
                           .in_primary_key = as_key});
  return table;
}

std::optional<tsdb::Table> HealthCheckTable(const rows::TableMapHead& map) {
  if (map.database != "mysql" || map.table != "ha_health_check") return std::nullopt;
  const rows::MappedColumns mapped = rows::ParseColumns(map);
  if (mapped.columns.size() != 2 || mapped.columns[0].type != ColumnType::kBigInt ||
      mapped.columns[1].type != ColumnType::kChar) {
    return std::nullopt;
  }
  // The type is one ASCII letter. MySQL 5.7 logs only how many bytes it may take.
  const rows::MappedColumn& type = mapped.columns[1];
  std::string charset = type.length == 1 ? "latin1" : type.length == 3 ? "utf8mb3" : "utf8mb4";
  if (type.charset() != nullptr) charset = type.charset()->name;
  return tsdb::Table{
      .name = {std::string(map.database), std::string(map.table)},
      .columns = {{.name = "id", .type = ColumnType::kBigInt, .type_text = "bigint(20)"},
                  {.name = "type",
                   .type = ColumnType::kChar,
                   .type_text = "char(1)",
                   .charset = std::move(charset),
                   .length = 1,
                   .in_primary_key = true}}};
}

}  // namespace millrace::binlog
