// Table maps and rows events that a sound server of today does not write.

#include <gmock/gmock.h>

#include <random>

#include "server/rows/charset_decoder.h"
#include "tests/support/expect_error.h"
#include "tests/unit/rows/replay.h"

namespace millrace::rows::testing {
namespace {

using millrace::testing::Fails;
using ::testing::ElementsAre;
using tsdb::ColumnType;

// `map` starts at the column count, and `rows` at the column count of a version 1 event.
RowsEvent MakeEvent(std::vector<tsdb::Column> columns, const std::string& map,
                    const std::string& rows, RowOperation operation = RowOperation::kInsert) {
  const std::string head = Hex("070000000000 0100");
  return {std::make_shared<tsdb::Table>(tsdb::Table{{"d", "t"}, std::move(columns)}),
          head + Hex("016400 017400" + map),
          {operation, false},
          head + Hex(rows)};
}

RowsEvent WithColumn(RowsEvent event, const std::string& name,
                     const std::function<void(tsdb::Column&)>& change) {
  auto table = std::make_shared<tsdb::Table>(*event.table);
  for (tsdb::Column& column : table->columns) {
    if (column.name == name) change(column);
  }
  event.table = table;
  return event;
}

TEST(Layout, RefusesEachDifferenceByName) {
  const RowsEvent event = RecordedEvents("8.0", "shapes").at(0);
  const auto expect_refusal = [&](const std::string& name, const std::string& message,
                                  const std::function<void(tsdb::Column&)>& change) {
    EXPECT_THAT([&] { Decode(WithColumn(event, name, change)); },
                Fails(ErrorKind::kRefused, message));
  };
  expect_refusal("s", "column 3 (other INT) is logged with the name s",
                 [](auto& column) { column.name = "other"; });
  expect_refusal("s", "the type int", [](auto& column) { column.type = ColumnType::kBigInt; });
  expect_refusal("bl", "mediumblob", [](auto& column) { column.type = ColumnType::kBlob; });
  expect_refusal("u", "an unsigned type", [](auto& column) { column.is_unsigned = false; });
  expect_refusal("id", "a signed type", [](auto& column) { column.is_unsigned = true; });
  expect_refusal("l", "character set latin1", [](auto& column) { column.charset = "cp1251"; });
  expect_refusal("l", "300 bytes, not 299", [](auto& column) { column.length = 299; });
  expect_refusal("c", "800 bytes, not 804", [](auto& column) { column.length = 201; });
  expect_refusal("b", "bit(9)", [](auto& column) { column.length = 10; });
  expect_refusal("d", "decimal(20,4)", [](auto& column) { column.length = 21; });
  expect_refusal("d", "decimal(20,4)", [](auto& column) { column.scale = 3; });
  expect_refusal("dt", "datetime(3)", [](auto& column) { column.scale = 4; });
  expect_refusal("s", "no place in the primary",
                 [](auto& column) { column.in_primary_key = true; });
}

TEST(Layout, RefusesAnotherCountOrAnUnknownTable) {
  const tsdb::Column id{.name = "id"};
  EXPECT_THAT([&] { Decode(MakeEvent({id, id}, "0103 00 00", "")); },
              Fails(ErrorKind::kRefused, "d.t: its rows have 1 columns, not 2"));
  EXPECT_THAT([&] { Decode(MakeEvent({id}, "020303 00 00", "")); },
              Fails(ErrorKind::kRefused, "2 columns, not 1"));
  EXPECT_THAT([&] { Decode(MakeEvent({id}, "0100 00 00", "")); },
              Fails(ErrorKind::kRefused, "type 0"));
  RowsEvent event = MakeEvent({}, "0103 00 00", "");
  event.table = std::make_shared<tsdb::Table>(tsdb::Table{.unknown_reason = "odd DDL"});
  EXPECT_THAT([&] { Decode(event); }, Fails(ErrorKind::kRefused, "d.t is not known: odd DDL"));
}

TEST(Layout, TakesNamesInAnyCase) {
  const RowsEvent event = WithColumn(RecordedEvents("8.0", "shapes").at(0), "Ünï",
                                     [](auto& column) { column.name = "üNÏ"; });
  EXPECT_THAT(Show(Decode(event).at(0).after), ::testing::HasSubstr(" üNÏ*=7 "));
}

TEST(Layout, AnUnknownCharsetComesFromTheMapOrIsRefused) {
  const auto forget = [](tsdb::Column& column) { column.charset.clear(); };
  const auto only_l = [](std::string_view name) { return name == "l"; };
  const RowsEvent logged = WithColumn(RecordedEvents("8.0", "shapes").at(0), "l", forget);
  EXPECT_EQ(Show(Decode(logged, {}, only_l).at(0).after), "l*=é");
  const RowsEvent bare = WithColumn(RecordedEvents("5.7", "shapes").at(0), "l", forget);
  EXPECT_THAT([&] { Decode(bare); }, Fails(ErrorKind::kRefused, "character set of column l"));
  EXPECT_EQ(TableFromMetadata(ParseTableMapHead(bare.map)), std::nullopt);
}

TEST(Layout, TakesSignsWithOrWithoutABitForYear) {
  const std::vector<tsdb::Column> columns = {{.name = "y", .type = ColumnType::kYear},
                                             {.name = "u", .is_unsigned = true}};
  for (const std::string signs : {"c0", "80"}) {
    EXPECT_THAT(Show({MakeEvent(columns, "020d03 00 00 0101" + signs, "0203 00 01 ffffffff")}),
                ElementsAre(" -> y*=1901 u*=4294967295"));
  }
  EXPECT_THAT([&] { Decode(MakeEvent(columns, "020d03 00 00 010100", "")); },
              Fails(ErrorKind::kRefused, "a signed type"));
}

TEST(Layout, AVectorIsBinary) {
  const Value vector = Decode(RecordedEvents("9.6", "vectors").at(0)).at(0).after.at(1);
  EXPECT_EQ(vector.sql_type, 2004);
  EXPECT_TRUE(vector.column.is_binary);
}

TEST(Rows, OldTemporalFormsHaveTheSameText) {
  const RowsEvent event = MakeEvent({{.name = "t", .type = ColumnType::kTime},
                                     {.name = "d", .type = ColumnType::kDateTime},
                                     {.name = "s", .type = ColumnType::kTimestamp}},
                                    "030b0c07 00 00",
                                    "0307 00 590a80 7787d105f15a0000 ffffff7f"
                                    "     00 000000 0000000000000000 00000000");
  const std::vector<Row> rows = Decode(event, TimeZone::Named("Asia/Shanghai"));
  EXPECT_EQ(Show(rows.at(0).after), "t*=-838:59:59 d*=9999-12-31 23:59:59 s*=2038-01-19 11:14:07");
  EXPECT_EQ(Show(rows.at(1).after), "t*=00:00:00 d*=0000-00-00 00:00:00 s*=0000-00-00 00:00:00");
}

TEST(Rows, UnwantedColumnsAreNotDecoded) {
  const RowsEvent event = MakeEvent({{.name = "j", .type = ColumnType::kJson}, {.name = "n"}},
                                    "02f503 0104 00", "0203 00 01000000 ee 05000000");
  EXPECT_THAT([&] { Decode(event); }, Fails(ErrorKind::kCorrupt, "JSON type 238"));
  const Row row = Decode(event, {}, [](std::string_view name) { return name == "n"; }).at(0);
  EXPECT_EQ(Show(row.after), "n*=5");
  EXPECT_EQ(row.after.at(0).index, 1);
}

TEST(Rows, UpdatedComparesTextAndTellsNullFromEmpty) {
  const RowsEvent event =
      MakeEvent({{.name = "j", .type = ColumnType::kJson},
                 {.name = "v", .type = ColumnType::kVarchar, .charset = "latin1", .length = 1}},
                "02f50f 03040100 03", "020303 02 03000000 050100  00 05000000 0701000000 00",
                RowOperation::kUpdate);
  EXPECT_THAT(Show({event}), ElementsAre("j=1 v=NULL -> j=1 v*="));
}

TEST(Rows, DamagedFramingIsRefused) {
  const auto expect_corrupt = [](const std::string& rows, const std::string& message) {
    EXPECT_THAT([&] { Decode(MakeEvent({{.name = "n"}}, "0103 00 00", rows)); },
                Fails(ErrorKind::kCorrupt, message));
  };
  expect_corrupt("0100 00", "data but no columns");
  expect_corrupt("01fe 00", "data but no columns");
  expect_corrupt("0203 00 01000000", "has 2 columns and the table map of d.t has 1");
  expect_corrupt("0101 00 010000", "expected 4 more bytes");
}

TEST(Rows, Utf8IsNotCopied) {
  const RowsEvent event =
      MakeEvent({{.name = "v", .type = ColumnType::kVarchar, .charset = "utf8mb4", .length = 2}},
                "010f 020800 00", "0101 00 04 61e4b8ad");
  const RowLayout layout(ParseTableMapHead(event.map), *event.table, {}, Everything);
  RowReader reader;
  reader.Start(layout, event.format, event.body);
  EXPECT_EQ(reader.table_id(), 7);
  ASSERT_TRUE(reader.Next());
  EXPECT_EQ(reader.after()[0].text, "a中");
  EXPECT_EQ(reader.after()[0].text.end(), std::string_view(event.body).end());
  EXPECT_FALSE(reader.Next());
}

TEST(Rows, MutatedEventsAreRefusedOrGiveUtf8) {
  std::vector<RowsEvent> events = ReadRowsEvents(RecordedPath("9.6.binlog"));
  for (const RowsEvent& event : ReadRowsEvents(GoldenPath("types.binlog"))) {
    if (event.body.size() < 2000) events.push_back(event);
  }
  std::mt19937 random(1);
  int refused = 0;
  int decoded = 0;
  for (int round = 0; round < 20000; ++round) {
    RowsEvent event = events[random() % events.size()];
    const bool in_map = round % 4 == 0;
    std::string& bytes = in_map ? event.map : event.body;
    for (size_t left = 1 + random() % 3; left > 0; --left) {
      bytes[random() % bytes.size()] = static_cast<char>(random());
    }
    if (round % 9 == 0) bytes.resize(random() % bytes.size());
    try {
      for (const Row& row : Decode(event)) {
        ASSERT_TRUE(IsUtf8(Show(row.before)) && IsUtf8(Show(row.after))) << "round " << round;
      }
      ++decoded;
    } catch (const Error& error) {
      ASSERT_EQ(error.kind() == ErrorKind::kRefused && in_map ? ErrorKind::kCorrupt : error.kind(),
                ErrorKind::kCorrupt);
      ++refused;
    }
  }
  EXPECT_GT(refused, 2000);
  EXPECT_GT(decoded, 2000);
}

}  // namespace
}  // namespace millrace::rows::testing
