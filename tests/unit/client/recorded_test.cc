// The entries that Canal itself sent.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/byte_reader.h"
#include "base/text.h"
#include "tests/support/golden.h"
#include "tests/unit/client/entries.h"

namespace millrace::client {
namespace {

using Lines = std::vector<std::string>;

Entries Recorded(const std::string& scenario) {
  const std::string bytes = ReadFile(testing::GoldenFile(scenario + ".entries.bin"));
  Entries entries;
  for (ByteReader in(bytes); !in.empty();) entries.emplace_back(in.Bytes(in.BigEndian(4)));
  return entries;
}

Lines ReadByProtobuf(const Entries& entries) {
  Lines lines;
  for (const std::string& bytes : entries) {
    wire::Entry entry;
    wire::RowChange change;
    EXPECT_TRUE(entry.ParseFromString(bytes));
    if (entry.entrytype() != wire::ROWDATA) continue;
    EXPECT_TRUE(change.ParseFromString(entry.storevalue()));
    const wire::Header& header = entry.header();
    const std::string place =
        fmt::format("{}.{} {}:{} {}", header.schemaname(), header.tablename(), header.logfilename(),
                    header.logfileoffset(), header.executetime());
    if (change.has_isddl() && change.rowdatas().empty()) {
      lines.insert(lines.end(), {place, change.isddl() ? "DDL" : "statement", change.sql()});
    }
    for (const wire::RowData& row : change.rowdatas()) {
      lines.insert(lines.end(), {place, wire::EventType_Name(change.eventtype()), ""});
      for (const auto* image : {&row.beforecolumns(), &row.aftercolumns()}) {
        for (const wire::Column& c : *image) {
          lines.push_back(fmt::format("{} {} {} {} {} {} {} {}", c.index(), c.name(), c.mysqltype(),
                                      c.sqltype(), c.iskey(), c.updated(), c.isnull(), c.value()));
        }
        lines.emplace_back();
      }
    }
  }
  return lines;
}

void Describe(const Change& change, Lines& lines) {
  constexpr std::array kOperations = {"INSERT", "UPDATE", "DELETE", "DDL", "statement"};
  const Entry& entry = change.entry();
  lines.push_back(fmt::format("{}.{} {}:{} {}", change.database(), change.table(), entry.file,
                              entry.offset, entry.time_ms));
  lines.emplace_back(kOperations.at(static_cast<size_t>(change.operation())));
  lines.emplace_back(change.sql());
  if (!change.is_row()) return;
  for (const std::span<const Column> image : {change.before(), change.after()}) {
    for (const Column& c : image) {
      lines.push_back(fmt::format("{} {} {} {} {} {} {} {}", c.index, c.name, c.mysql_type,
                                  c.sql_type, c.is_key, c.updated, c.is_null, c.text));
    }
    lines.emplace_back();
  }
}

TEST(Recorded, EntriesReadAsProtobufReadsThem) {
  for (const char* scenario : testing::kGoldenScenarios) {
    const Entries entries = Recorded(scenario);
    const Lines expected = ReadByProtobuf(entries);
    ASSERT_FALSE(expected.empty()) << scenario;
    for (const Order order : {Order::kTransaction, Order::kRowKey}) {
      Lines lines;
      for (const Unit& unit : UnitsOf(entries, {.order = order})) {
        unit.ForEachChange([&](const Change& change) { Describe(change, lines); });
      }
      EXPECT_EQ(lines, expected) << scenario;
    }
  }
}

// As types.select.jsonl writes it.
nlohmann::json AsSelected(const Column& column) {
  if (column.is_null) return nullptr;
  if (column.is_enum()) return column.EnumLabel();
  if (column.is_binary()) return {{"hex", ToHex(column.AsBytes())}};
  if (!column.is_set()) return column.text;
  std::string labels;
  for (const std::string& label : column.SetLabels()) labels += (labels.empty() ? "" : ",") + label;
  return labels;
}

TEST(Recorded, BytesAndLabelsAreWhatSelectGave) {
  using Rows = std::map<std::string, nlohmann::json>;
  const std::set<std::string> tables = {"t_binary", "t_enum_set"};
  Rows expected;
  for (const std::string& line : testing::GoldenLines("types.select.jsonl")) {
    const auto selected = nlohmann::json::parse(line);
    const std::string table = selected["table"];
    if (tables.contains(table))
      expected[table + selected["row"]["id"].get<std::string>()] = selected["row"];
  }
  Rows rows;
  for (const Unit& unit : UnitsOf(Recorded("types"))) {
    unit.ForEachChange([&](const Change& change) {
      if (!tables.contains(std::string(change.table()))) return;
      for (const Column& column : change.after()) {
        rows[fmt::format("{}{}", change.table(), change["ID"].text)][std::string(column.name)] =
            AsSelected(column);
      }
    });
  }
  ASSERT_GT(expected.size(), 10);
  for (auto& [name, row] : expected) {
    row.erase("b");  // Canal cuts the trailing zeros off a BINARY.
    rows[name].erase("b");
    EXPECT_EQ(rows[name].dump(), row.dump());
  }
}

}  // namespace
}  // namespace millrace::client
