// Holds decoded rows against what Canal sent and what MySQL's SELECT returned.

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "base/crypto.h"
#include "base/text.h"
#include "server/rows/charset_decoder.h"
#include "tests/unit/rows/replay.h"

namespace millrace::rows::testing {
namespace {

using Json = nlohmann::json;
using Text = std::optional<std::string>;
using ::testing::ElementsAre;
using tsdb::ColumnType;

std::vector<Json> ReadLines(const std::string& path) {
  std::ifstream file(path);
  std::vector<Json> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(Json::parse(line));
  EXPECT_FALSE(lines.empty()) << path;
  return lines;
}

Text TextOf(const Json& selected) {
  if (selected.is_null()) return std::nullopt;
  if (selected.is_string()) return selected.get<std::string>();
  std::string text;
  for (const uint8_t byte : Hex(selected.at("hex"))) {
    if (byte >= 0x80) text += static_cast<char>(0xC0 | byte >> 6);
    text += static_cast<char>(byte >= 0x80 ? byte & 0xBF : byte);
  }
  return text;
}

// By table and id.
std::map<std::pair<std::string, std::string>, Json> GoldenRows(const std::string& scenario) {
  std::map<std::pair<std::string, std::string>, Json> rows;
  for (const Json& line : ReadLines(GoldenPath(scenario + ".select.jsonl"))) {
    rows[{line["table"], line["row"]["id"]}] = line["row"];
  }
  return rows;
}

// Canal's text where it is a convention, else SELECT's.
Text RightText(const tsdb::Column& column, const std::string& id, const Json& canal,
               const Json& selected) {
  // Java 17 prints more digits than these need.
  const std::map<std::string, std::string> shortest = {
      {"1.17549435E-38", "1.1754944E-38"},
      {"9.999999999999999E22", "1.0E23"},
      {"2.82879384806159008E17", "2.82879384806159E17"}};
  const std::set<std::string> json_with_doubles_or_escapes = {"15", "16", "17", "25"};

  if (canal["isNull"]) return std::nullopt;
  const std::string sent = canal["value"];
  if (column.type == ColumnType::kDecimal) {
    std::string text = *TextOf(selected);
    while (text.size() > 1 && text[0] == '0' && text[1] != '.') text.erase(0, 1);
    return text;
  }
  if (shortest.contains(sent)) return shortest.at(sent);
  const bool is_text = column.type >= ColumnType::kChar && column.type <= ColumnType::kLongBlob;
  const bool is_json = column.type == ColumnType::kJson;
  return is_text || (is_json && !json_with_doubles_or_escapes.contains(id)) ? TextOf(selected)
                                                                            : sent;
}

TEST(Golden, EveryTypeHasCanalsTextOrTheRightOne) {
  const auto selected = GoldenRows("types");
  std::vector<Json> sent;
  for (Json& entry : ReadLines(GoldenPath("types.entries.jsonl"))) {
    for (Json& row : entry["storeValue"]["rowDatas"]) sent.push_back(row["afterColumns"]);
  }
  std::set<Json> listed;
  for (const Json& line : ReadLines(GoldenPath("types.differences.jsonl"))) {
    listed.insert(Json::array({line["table"], line["id"], line["column"]}));
  }

  size_t rows = 0;
  size_t values = 0;
  for (const RowsEvent& event : ReadRowsEvents(GoldenPath("types.binlog"))) {
    for (const Row& row : Decode(event)) {
      const Json& columns = sent.at(rows++);
      const std::string& table = event.table->name.table;
      const std::string id = columns[0]["value"];
      ASSERT_EQ(row.after.size(), columns.size());
      for (const Value& value : row.after) {
        const Json& canal = columns[value.index];
        const std::string& name = value.column.name;
        SCOPED_TRACE(::testing::Message() << table << " " << id << " " << name);
        EXPECT_EQ(name, canal["name"].get<std::string>());
        EXPECT_EQ(value.column.mysql_type, canal["mysqlType"].get<std::string>());
        EXPECT_EQ(value.column.is_key, canal["isKey"]);
        EXPECT_EQ(value.sql_type, canal["sqlType"]);
        EXPECT_EQ(value.updated, canal["updated"]);
        EXPECT_EQ(value.text, RightText(event.table->columns[value.index], id, canal,
                                        selected.at({table, id}).at(name)));
        if (!listed.contains(Json::array({table, id, name}))) {
          EXPECT_EQ(value.text.value_or(""), canal.value("value", ""));
        }
        ++values;
      }
    }
  }
  EXPECT_EQ(values, 1121);
}

TEST(Golden, PartialUpdatesGiveWholeDocuments) {
  const auto selected = GoldenRows("partial_json");
  std::vector<std::string> updated;
  for (const RowsEvent& event : ReadRowsEvents(GoldenPath("partial_json.binlog"))) {
    if (event.format.operation != RowOperation::kUpdate) continue;
    const Row row = Decode(event).at(0);
    ASSERT_EQ(row.after.size(), 4);
    updated.emplace_back();
    for (const Value& value : row.after) {
      EXPECT_EQ(value.text, TextOf(selected.at({"t", *row.after[0].text})[value.column.name]));
      if (value.updated) updated.back() += value.column.name;
    }
  }
  EXPECT_THAT(updated, ElementsAre("j", "j", "j", "kn", "jk", "n"));
}

class Recorded : public ::testing::TestWithParam<std::string> {};
class RecordedSince8 : public Recorded {};
INSTANTIATE_TEST_SUITE_P(MySql, Recorded, ::testing::Values("5.7", "8.0", "8.4", "9.6"));
INSTANTIATE_TEST_SUITE_P(MySql, RecordedSince8, ::testing::Values("8.0", "8.4", "9.6"));

TEST_P(Recorded, ReplayedRowsEqualTheTables) {
  // Other tests have these tables, whose images are not whole or whose text is not SELECT's.
  const std::set<std::string> elsewhere = {"images", "defaults", "expressions", "no_json",
                                           "long_opaque"};
  using Image = std::map<std::string, Text>;
  std::map<std::string, std::map<Text, Image>> tables;
  const auto image_of = [](const std::vector<Value>& values) {
    Image image;
    for (const Value& value : values) image[value.column.name] = value.text;
    return image;
  };
  for (const RowsEvent& event : ReadRowsEvents(RecordedPath(GetParam() + ".binlog"))) {
    if (elsewhere.contains(event.table->name.table)) continue;
    auto& table = tables[event.table->name.table];
    for (const Row& row : Decode(event)) {
      if (const Image before = image_of(row.before); !before.empty()) {
        for (const auto& [name, text] : before) ASSERT_EQ(table.at(before.at("id")).at(name), text);
        table.erase(before.at("id"));
      }
      if (const Image after = image_of(row.after); !after.empty()) table[after.at("id")] = after;
    }
  }

  for (const Json& line : ReadLines(RecordedPath(GetParam() + ".select.jsonl"))) {
    if (elsewhere.contains(line["table"])) continue;
    const auto& table = tables.at(line["table"]);
    EXPECT_EQ(table.size(), line["rows"].size());
    for (const Json& row : line["rows"]) {
      const Image& image = table.at(TextOf(row["id"]));
      EXPECT_EQ(image.size(), row.size());
      for (const auto& [name, value] : row.items()) {
        EXPECT_EQ(image.at(name), TextOf(value)) << line["table"] << " " << name;
      }
    }
  }
}

TEST_P(Recorded, ReducedImagesHoldOnlyTheirColumns) {
  EXPECT_THAT(Show(RecordedEvents(GetParam(), "images")),
              ElementsAre(" -> id*=1 v*=1 t*=text w*=NULL",
                          "id=1 v=1 t=text w=NULL -> id=1 v=1 t=text w*=5",
                          "id=1 v=1 w=5 -> id=1 v*=2 w=5", "id=1 -> v*=3 w*=NULL", "id=1 -> "));
}

TEST_P(Recorded, ARowOfNoColumnsIsStillARow) {
  EXPECT_THAT(Show(RecordedEvents(GetParam(), "defaults")), ElementsAre(" -> "));
}

TEST_P(Recorded, JsonOfNoBytesIsEmptyText) {
  EXPECT_THAT(Show(RecordedEvents(GetParam(), "no_json")), ElementsAre(" -> id*=1 j*="));
}

TEST_P(Recorded, LineBreaksOfOpaqueJsonAreEscaped) {
  std::string line;
  while (line.size() < 76) line += "YWFh";
  EXPECT_THAT(Show(RecordedEvents(GetParam(), "long_opaque")),
              ElementsAre(R"( -> j*=["base64:type15:)" + line + R"(\nYQ=="])"));
}

TEST_P(Recorded, AnOverwrittenVirtualColumnIsLeftOutOfTheBeforeImage) {
  const std::string old = GetParam() == "5.7" ? "" : R"( v=[1, 2, "abc"])";
  EXPECT_EQ(Show(RecordedEvents(GetParam(), "virtual_json")).at(1),
            R"(id=1 j={"a": [1, 2, "abc"]})" + old + R"( -> id=1 j*={"a": [5]} v*=[5])");
}

TEST_P(RecordedSince8, DiffsWithoutTheOldDocumentGiveAnExpression) {
  const auto rows = Show(RecordedEvents(GetParam(), "expressions"));
  EXPECT_EQ(rows.at(1),
            "id=1 -> j k*=JSON_REMOVE(JSON_ARRAY_INSERT(JSON_INSERT(JSON_REPLACE(`j k`, '$.a', "
            R"("x", '$."it''s"', 3), '$.n', true), '$.c[2]', [4]), '$.c[0]'))");
  EXPECT_EQ(rows.at(2), "id=1 -> other*=[1]");
}

TEST_P(RecordedSince8, FullMetadataGivesTheDefinition) {
  std::map<std::string, Json> types;
  for (const Json& line : ReadLines(RecordedPath(GetParam() + ".select.jsonl"))) {
    types[line["table"]] = line["types"];
  }
  for (const RowsEvent& event : ReadRowsEvents(RecordedPath(GetParam() + ".binlog"))) {
    std::vector<tsdb::Column> expected = event.table->columns;
    if (event.table->name.table == "promoted") expected[0].in_primary_key = true;
    const tsdb::Table table = TableFromMetadata(ParseTableMapHead(event.map)).value();
    EXPECT_EQ(table.name, event.table->name);
    ASSERT_EQ(table.columns.size(), expected.size());
    for (size_t index = 0; index < expected.size(); ++index) {
      expected[index].type_text = types.at(table.name.table).at(expected[index].name);
      // These have no bearing on rows.
      expected[index].invisible = expected[index].auto_increment = false;
      expected[index].is_generated = false;
      expected[index].inputs.clear();
      EXPECT_EQ(table.columns[index].type_text, expected[index].type_text);
      EXPECT_TRUE(table.columns[index] == expected[index]) << expected[index].name;
    }
  }
}

TEST(Charsets, EveryCharacterEqualsMySqlsConversion) {
  const std::vector<Json> lines = ReadLines(RecordedPath("charsets.jsonl"));
  EXPECT_EQ(lines.size(), 34);
  for (const Json& line : lines) {
    const CharsetDecoder& decoder = CharsetDecoder::Named(line["charset"].get<std::string>());
    TextArena arena;
    std::string characters;
    const auto add_all_after = [&](std::string bytes) {
      bytes += '\0';
      do {
        arena.Clear();
        const std::string_view text = decoder.Decode(bytes, arena);
        if (text != "?" && Utf8CharacterLength(text) == text.size()) (characters += bytes) += text;
      } while (++bytes.back() != 0);
    };
    add_all_after("");
    for (int size = 2; size <= std::min(line["max_bytes"].get<int>(), 3); ++size) {
      for (int byte = 0; byte < 256; ++byte) {
        add_all_after(std::string(size - 2, '\x8F') + static_cast<char>(byte));
      }
    }
    EXPECT_EQ(ToHex(Sha256(characters)), line["sha256"].get<std::string>()) << line["charset"];

    if (line.contains("four_byte_sha256")) {
      std::string forms;
      for (int form = 0; form < 126 * 10 * 126 * 10; ++form) {
        const char bytes[] = {
            static_cast<char>(0x81 + form / 12600), static_cast<char>('0' + form / 1260 % 10),
            static_cast<char>(0x81 + form / 10 % 126), static_cast<char>('0' + form % 10)};
        forms.append(bytes, sizeof bytes);
      }
      EXPECT_EQ(ToHex(Sha256(decoder.Decode(forms, arena))),
                line["four_byte_sha256"].get<std::string>());
    }
  }
}

}  // namespace
}  // namespace millrace::rows::testing
