#include "tests/unit/rows/replay.h"

#include "base/byte_reader.h"
#include "base/files.h"
#include "base/text.h"
#include "tsdb/schema.h"

namespace millrace::rows::testing {
namespace {

constexpr uint8_t kQuery = 2;
constexpr uint8_t kTableMap = 19;
const std::map<uint8_t, RowsFormat> kRowsFormats = {
    {23, {RowOperation::kInsert, false}},
    {24, {RowOperation::kUpdate, false}},
    {25, {RowOperation::kDelete, false}},
    {30, {RowOperation::kInsert}},
    {31, {RowOperation::kUpdate}},
    {32, {RowOperation::kDelete}},
    {39, {RowOperation::kUpdate, true, true}},
};

tsdb::Statement ReadStatement(ByteReader in) {
  in.Skip(11);
  in.Skip(in.U16());
  const std::string database(in.UntilNul());
  return {.sql = std::string(in.rest()),
          .database = database,
          .server_version = 90600,
          .server_charset = "utf8mb3"};
}

std::vector<Value> Copy(std::span<const Cell> cells, const RowLayout& layout) {
  std::vector<Value> values;
  for (const Cell& cell : cells) {
    const OutputColumn& column = layout.columns()[cell.column];
    values.push_back({column, cell.column, column.sql_type[static_cast<int>(cell.value_class)],
                      std::string(cell.text), cell.updated});
    if (cell.value_class == ValueClass::kNull && cell.text.empty()) values.back().text.reset();
  }
  return values;
}

}  // namespace

std::vector<RowsEvent> ReadRowsEvents(const std::string& path) {
  const std::string file = ReadFile(path);
  ByteReader in(file);
  in.Skip(4);
  tsdb::Schema schema;
  std::string map;
  std::vector<RowsEvent> events;
  while (!in.empty()) {
    const std::string_view header = in.Bytes(19);
    const std::string body(in.Bytes(ByteReader(header.substr(9)).U32() - 19 - 4));
    in.Skip(4);
    const uint8_t type = header[4];
    if (type == kQuery && !body.ends_with("BEGIN")) schema.Apply(ReadStatement(ByteReader(body)));
    if (type == kTableMap) map = body;
    if (kRowsFormats.contains(type)) {
      const TableMapHead head = ParseTableMapHead(map);
      const auto table = schema.Find({std::string(head.database), std::string(head.table)});
      if (table == nullptr) Fail(ErrorKind::kRefused, "{} has no definition", head.table);
      events.push_back({table, map, kRowsFormats.at(type), body});
    }
  }
  return events;
}

std::vector<RowsEvent> RecordedEvents(const std::string& series, const std::string& table) {
  std::vector<RowsEvent> events = ReadRowsEvents(RecordedPath(series + ".binlog"));
  std::erase_if(events, [&](const RowsEvent& event) { return event.table->name.table != table; });
  return events;
}

std::string GoldenPath(const std::string& file) {
  return MILLRACE_TEST_DATA "/canal-golden/" + file;
}

std::string RecordedPath(const std::string& file) {
  return MILLRACE_TEST_DATA "/../unit/rows/recorded/" + file;
}

std::vector<Row> Decode(const RowsEvent& event, const TimeZone& zone,
                        const std::function<bool(std::string_view)>& wanted) {
  const RowLayout layout(ParseTableMapHead(event.map), *event.table, zone, wanted);
  // In a block of just its size, so that the sanitizers see any read past the end.
  const std::vector<char> body(event.body.begin(), event.body.end());
  RowReader reader;
  reader.Start(layout, event.format, {body.data(), body.size()});
  std::vector<Row> rows;
  while (reader.Next())
    rows.push_back({Copy(reader.before(), layout), Copy(reader.after(), layout)});
  return rows;
}

std::string Show(const std::vector<Value>& image) {
  std::vector<std::string> items;
  items.reserve(image.size());
  for (const Value& value : image) {
    items.push_back(value.column.name + (value.updated ? "*=" : "=") + value.text.value_or("NULL"));
  }
  return Join(items, " ");
}

std::vector<std::string> Show(const std::vector<RowsEvent>& events) {
  std::vector<std::string> lines;
  for (const RowsEvent& event : events) {
    for (const Row& row : Decode(event))
      lines.push_back(Show(row.before) + " -> " + Show(row.after));
  }
  return lines;
}

std::string Hex(std::string digits) {
  std::erase(digits, ' ');
  return FromHex(digits).value();
}

}  // namespace millrace::rows::testing
