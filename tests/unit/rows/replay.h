#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/rows/row_reader.h"
#include "tsdb/table.h"

namespace millrace::rows::testing {

// A rows event with all that decoding it takes.
struct RowsEvent {
  std::shared_ptr<const tsdb::Table> table;
  std::string map;
  RowsFormat format;
  std::string body;
};

// The rows events of a binlog file, with the definitions that its DDL gives.
std::vector<RowsEvent> ReadRowsEvents(const std::string& path);
// Those of one table of a file in recorded/, such as "8.0".
std::vector<RowsEvent> RecordedEvents(const std::string& series, const std::string& table);

std::string GoldenPath(const std::string& file);
std::string RecordedPath(const std::string& file);

struct Value {
  OutputColumn column;
  uint16_t index;
  int32_t sql_type;
  std::optional<std::string> text;
  bool updated;
};

struct Row {
  std::vector<Value> before;
  std::vector<Value> after;
};

inline bool Everything(std::string_view /*column*/) { return true; }

std::vector<Row> Decode(const RowsEvent& event, const TimeZone& zone = {},
                        const std::function<bool(std::string_view)>& wanted = Everything);

// As in "id=1 v*=NULL", where a star marks what was updated.
std::string Show(const std::vector<Value>& image);
// Each row as its two images with " -> " between them.
std::vector<std::string> Show(const std::vector<RowsEvent>& events);

// The bytes of hexadecimal digits, which may have blanks between them.
std::string Hex(std::string digits);

}  // namespace millrace::rows::testing
