#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tsdb/table.h"

namespace millrace::rows {

// TableMapHead is the start of a table map, which is all that filtering needs. It borrows the body.
struct TableMapHead {
  uint64_t table_id;
  std::string_view database;
  std::string_view table;
  std::string_view columns;  // The rest of the body: types, metadata and optional metadata.
  bool of_mariadb = false;   // The caller sets it, since the body does not tell.
};

// `body` lies between the event's header and its checksum. Throws kCorrupt.
TableMapHead ParseTableMapHead(std::string_view body);

// The definition that a map gives by itself under binlog_row_metadata=FULL. MySQL does not log
// display widths or ZEROFILL, and logs a unique key of NOT NULL columns as the primary key of a
// table that has none. MariaDB logs UUID and INET columns as BINARY, and its old temporal types
// without their size, so a map that may have one of those gives nothing. Throws kCorrupt, or
// kRefused for a type or collation that is not supported.
std::optional<tsdb::Table> TableFromMetadata(const TableMapHead& map);

}  // namespace millrace::rows
