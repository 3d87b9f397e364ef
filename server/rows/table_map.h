#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tsdb/table.h"

namespace millrace::rows {

// The start of a table map's body, which is all that filtering needs. Views borrow from the body.
struct TableMapHead {
  uint64_t table_id;
  std::string_view database;
  std::string_view table;
  std::string_view columns;  // The rest of the body: types, metadata and optional metadata.
};

// `body` lies between the event's header and its checksum. Throws kCorrupt.
TableMapHead ParseTableMapHead(std::string_view body);

// The definition that a map gives by itself under binlog_row_metadata=FULL. Throws kCorrupt.
std::optional<tsdb::Table> TableFromMetadata(const TableMapHead& map);

}  // namespace millrace::rows
