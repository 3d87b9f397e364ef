// These tests compare the encoders with what Canal sent for the same binlogs. Each deliberate
// difference is applied to Canal's entries below; after that, the bytes must be equal.

#include <google/protobuf/unknown_field_set.h>
#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "proto/entry.pb.h"
#include "server/format/entry_encoder.h"
#include "server/format/flat_encoder.h"
#include "tests/support/decoding.h"
#include "tests/support/golden.h"

namespace millrace::format {
namespace {

using Json = nlohmann::ordered_json;
using Strings = std::vector<std::string>;
using testing::GoldenFile;
using testing::GoldenLines;

// An Entry with its storeValue parsed.
struct Entry {
  explicit Entry(const std::string& bytes) {
    wire::Entry entry;
    EXPECT_TRUE(entry.ParseFromString(bytes));
    header = entry.header();
    type = entry.entrytype();
    EXPECT_TRUE(type == wire::ROWDATA          ? change.ParseFromString(entry.storevalue())
                : type == wire::TRANSACTIONEND ? end.ParseFromString(entry.storevalue())
                                               : begin.ParseFromString(entry.storevalue()));
    EXPECT_EQ(Bytes(), bytes) << "parsing has lost something";
  }

  std::string Bytes() const {
    wire::Entry entry;
    *entry.mutable_header() = header;
    entry.set_entrytype(type);
    entry.set_storevalue(begin.SerializeAsString() + change.SerializeAsString() +
                         end.SerializeAsString());
    return entry.SerializeAsString();
  }

  std::string Fields() const {
    return header.DebugString() + begin.DebugString() + change.DebugString() + end.DebugString();
  }

  wire::Header header;
  wire::EntryType type;
  wire::TransactionBegin begin;
  wire::RowChange change;
  wire::TransactionEnd end;
};
using Entries = std::vector<Entry>;

Entries Recorded(const std::string& recording) {
  const std::string bytes = ReadFile(GoldenFile(recording + ".entries.bin"));
  Entries entries;
  for (ByteReader in(bytes); !in.empty();) {
    entries.emplace_back(std::string(in.Bytes(in.BigEndian(4))));
  }
  return entries;
}

void Decode(const std::string& scenario, binlog::ChangeSink& sink, bool has_gtids) {
  testing::Decoding decoding;
  decoding.options.statements_as_text = scenario == "statement";
  decoding.Run(testing::ReadEvents(GoldenFile(scenario + ".binlog")), sink,
               {.has_gtids = has_gtids});
}

Entries Encoded(const std::string& scenario, bool show_gtids = true, bool has_gtids = true) {
  struct Output : EntryOutput {
    struct Field {
      std::string bytes;
      size_t entry_size;
      bool is_table_ddl;
    };
    void Open(const binlog::Boundary& /*after*/) override {}
    char* Allocate(size_t entry_size, bool is_table_ddl) override {
      fields.push_back({std::string(FieldSize(entry_size), '?'), entry_size, is_table_ddl});
      return fields.back().bytes.data();
    }
    void Reach(const binlog::Boundary& /*boundary*/) override {}
    std::vector<Field> fields;
  } output;
  EntryEncoder encoder(output, show_gtids);
  Decode(scenario, encoder, has_gtids);

  Entries entries;
  for (const Output::Field& field : output.fields) {
    const std::string bytes = field.bytes.substr(field.bytes.size() - field.entry_size);
    google::protobuf::UnknownFieldSet messages;
    messages.AddLengthDelimited(2, bytes);
    std::string framed;
    messages.SerializeToString(&framed);
    EXPECT_EQ(field.bytes, framed);
    const Entry& entry = entries.emplace_back(bytes);
    EXPECT_EQ(field.is_table_ddl, entry.change.isddl() && entry.change.eventtype() != wire::QUERY);
  }
  return entries;
}

Strings EncodedFlat(const std::string& scenario, bool has_gtids = true) {
  Strings messages;
  FlatEncoder encoder([&](std::string_view message) { messages.emplace_back(message); },
                      [] { return 0; });
  Decode(scenario, encoder, has_gtids);
  return messages;
}

// The differences.

Entry& At(Entries& entries, int64_t offset) {
  const auto found = std::ranges::find(
      entries, offset, [](const Entry& entry) { return entry.header.logfileoffset(); });
  return entries.at(found - entries.begin());
}

void ForEachColumn(Entries& entries,
                   const std::function<void(const Json& place, wire::Column& column)>& visit) {
  for (Entry& entry : entries) {
    for (wire::RowData& row : *entry.change.mutable_rowdatas()) {
      for (auto* image : {row.mutable_beforecolumns(), row.mutable_aftercolumns()}) {
        for (wire::Column& column : *image) {
          visit({entry.header.tablename(), image->at(0).value(), column.name()}, column);
        }
      }
    }
  }
}

std::string AsLatin1(const std::string& bytes) {
  std::string text;
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    if (code >= 0x80) text += static_cast<char>(0xc0 | code >> 6);
    text += static_cast<char>(code >= 0x80 ? code & 0xbf : code);
  }
  return text;
}

void CorrectTypes(Entries& entries) {
  // Java 17 prints more digits than it takes to read these back.
  std::map<Json, std::string> right = {{{"t_float", "8", "f"}, "1.1754944E-38"},
                                       {{"t_float", "19", "d"}, "1.0E23"},
                                       {{"t_float", "20", "d"}, "2.82879384806159E17"}};
  for (const std::string& line : GoldenLines("types.differences.jsonl")) {
    const Json difference = Json::parse(line);
    const Json& table = difference["table"];
    const Json place = {table, difference["id"], difference["column"]};
    const Json& selected = difference["select"];
    if (table == "t_binary") {
      right[place] = AsLatin1(FromHex(selected["hex"].get<std::string>()).value());
    } else if (table == "t_decimal") {
      std::string& text = right[place] = selected;
      while (text[0] == '0' && text[1] != '.') text.erase(0, 1);  // ZEROFILL.
    } else if (table == "t_charset" || table == "t_gbk_default" ||
               (table == "t_json" && difference["id"] >= "28")) {
      right[place] = selected;  // In JSON: a NUL, a decimal, a date and binary values.
    }
  }
  int corrected = 0;
  ForEachColumn(entries, [&](const Json& place, wire::Column& column) {
    const auto found = right.find(place);
    if (found == right.end() || found->second == column.value()) return;
    column.set_value(found->second);
    ++corrected;
  });
  EXPECT_EQ(corrected, 45);
}

void CorrectDml(Entries& entries) {
  // DECIMAL(10,2) has two decimals, also when they are zero.
  ForEachColumn(entries, [](const Json& /*place*/, wire::Column& column) {
    if (column.name() == "amount" && column.value().ends_with(".0")) *column.mutable_value() += '0';
  });
  // Rows-query entries name their table's schema.
  At(entries, 8651).header.set_schemaname("g_dml");
  At(entries, 9055).header.set_schemaname("g_dml");
  At(entries, 9259).header.set_schemaname("g_dml2");
}

// A statement on several tables lists the further ones.
void CorrectDdl(Entries& entries) {
  const std::vector<std::pair<int64_t, std::string>> further = {
      {7595, "t"},      {8088, "t_old"},   {8088, "t_select"},
      {8612, "t_like"}, {16261, "parted"}, {16479, "never_there"}};
  for (const auto& [offset, table] : further) {
    wire::Header& header = At(entries, offset).header;
    wire::Pair& schema = *header.add_props();
    schema.set_key("furtherSchema");
    schema.set_value("g_ddl");
    wire::Pair& name = *header.add_props();
    name.set_key("furtherTable");
    name.set_value(table);
  }
}

// An XA transaction is an ordinary one at its commit, and nothing if it is rolled back.
void CorrectXa(Entries& entries) {
  const wire::Header commit = At(entries, 1076).header;
  At(entries, 871).header.set_eventlength(commit.eventlength());
  for (const int64_t offset : {676, 821, 871}) {
    wire::Header& header = At(entries, offset).header;
    header.set_logfileoffset(commit.logfileoffset());
    header.set_executetime(commit.executetime());
    header.set_gtid(commit.gtid());
    for (int i = 0; i < commit.props_size(); ++i) *header.mutable_props(i) = commit.props(i);
  }
  // ONE PHASE ends at the event that commits it, which follows XA END.
  wire::Header& one_phase = At(entries, 2061).header;
  one_phase.set_logfileoffset(2151);
  one_phase.set_eventlength(38);
  std::erase_if(entries, [](const Entry& entry) {
    const int64_t offset = entry.header.logfileoffset();
    return entry.change.eventtype() == wire::XACOMMIT || (offset >= 1248 && offset <= 1680);
  });
  for (Entry& entry : entries) {
    entry.begin.clear_props();
    entry.end.clear_props();
  }
}

void CorrectStatement(Entries& entries) {
  // Canal leaves the GTID out of this one entry of its transaction.
  wire::Header& intvar = At(entries, 787).header;
  intvar.set_gtid(At(entries, 819).header.gtid());
  *intvar.mutable_props() = At(entries, 819).header.props();

  Entry replace = At(entries, 1511);
  replace.header.set_logfileoffset(1618);
  replace.header.set_eventlength(118);
  replace.header.set_eventtype(wire::INSERT);
  replace.change.set_eventtype(wire::INSERT);
  replace.change.set_sql("REPLACE INTO g_stmt.t VALUES (3, 'c')");
  entries.insert(entries.begin() + (&At(entries, 1736) - entries.data()), replace);
}

// Each row is updated once, so its after image is what SELECT gave in the end.
void CorrectPartialJson(Entries& entries) {
  const Strings selected = GoldenLines("partial_json.select.jsonl");
  for (Entry& entry : entries) {
    if (entry.change.eventtype() != wire::UPDATE) continue;
    wire::RowData& row = *entry.change.mutable_rowdatas(0);
    const Json values = Json::parse(selected.at(std::stoul(row.aftercolumns(0).value()) - 1));
    for (const int index : {1, 2}) {
      wire::Column& column = *row.mutable_aftercolumns(index);
      column.set_value(values["row"][column.name()].get<std::string>());
      column.set_updated(column.value() != row.beforecolumns(index).value());
    }
  }
}

Entries Corrected(const std::string& recording) {
  Entries entries = Recorded(recording);
  if (recording == "types") CorrectTypes(entries);
  if (recording.starts_with("dml")) CorrectDml(entries);
  if (recording == "ddl") CorrectDdl(entries);
  if (recording == "xa") CorrectXa(entries);
  if (recording == "statement") CorrectStatement(entries);
  if (recording == "partial_json") CorrectPartialJson(entries);
  return entries;
}

// Canal's flat messages follow from its entries. A test below proves this function on all the
// recordings, so the corrections above serve for both forms.
Strings Flattened(const Entries& entries) {
  Strings messages;
  for (const Entry& entry : entries) {
    if (entry.type != wire::ROWDATA) continue;
    const wire::EventType type = entry.change.eventtype();
    const auto value = [](const wire::Column& column) {
      return column.isnull() ? Json() : Json(column.value());
    };
    Json data, old, keys, mysql_types, sql_types, updated;
    for (const wire::RowData& row : entry.change.rowdatas()) {
      Json& values = data.emplace_back(Json::object());
      for (const auto& column : type == wire::DELETE ? row.beforecolumns() : row.aftercolumns()) {
        values[column.name()] = value(column);
        mysql_types[column.name()] = column.mysqltype();
        sql_types[column.name()] = column.sqltype();
        if (column.updated()) updated[column.name()] = true;
        if (column.iskey() && data.size() == 1) keys.push_back(column.name());
      }
      if (type != wire::UPDATE) continue;
      Json& old_values = old.emplace_back(Json::object());
      for (const wire::Column& column : row.beforecolumns()) {
        if (updated.contains(column.name())) old_values[column.name()] = value(column);
      }
    }
    const Json message = {{"data", data},
                          {"database", entry.header.schemaname()},
                          {"es", entry.header.executetime()},
                          {"gtid", entry.header.gtid()},
                          {"id", 0},
                          {"isDdl", entry.change.isddl()},
                          {"mysqlType", mysql_types},
                          {"old", old},
                          {"pkNames", keys},
                          {"sql", entry.change.sql()},
                          {"sqlType", sql_types},
                          {"table", entry.header.tablename()},
                          {"ts", 0},
                          {"type", wire::EventType_Name(type)}};
    messages.push_back(message.dump());
  }
  return messages;
}

// Sets the number after the last `key` to 0.
void Zero(std::string& message, std::string_view key, size_t before = std::string::npos) {
  const size_t start = message.rfind(key, before) + key.size();
  message.replace(start, message.find(',', start) - start, "0");
}

void ExpectEqualButForIdAndTime(Strings actual, const Strings& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    Zero(actual[i], R"(,"id":)", actual[i].rfind(R"(,"isDdl":)"));
    Zero(actual[i], R"(,"ts":)");
    ASSERT_EQ(actual[i], expected[i]) << "message " << i;
  }
}

void ExpectEqual(const Entries& actual, const Entries& expected) {
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    ASSERT_EQ(actual[i].Fields(), expected[i].Fields()) << "entry " << i;
    ASSERT_EQ(actual[i].Bytes(), expected[i].Bytes()) << "entry " << i;
  }
  EXPECT_EQ(actual.size(), expected.size());
}

class Scenario : public ::testing::TestWithParam<const char*> {};

// Canal stalled in stall_invisible, which has its own test.
INSTANTIATE_TEST_SUITE_P(Golden, Scenario,
                         ::testing::Values("types", "dml", "ddl", "xa", "statement", "compressed",
                                           "partial_json"),
                         [](const auto& test) { return test.param; });

TEST_P(Scenario, EntriesAreCanals) { ExpectEqual(Encoded(GetParam()), Corrected(GetParam())); }

TEST_P(Scenario, FlatMessagesAreCanals) {
  ExpectEqualButForIdAndTime(EncodedFlat(GetParam()), Flattened(Corrected(GetParam())));
}

TEST(Golden, RecordedFlatMessagesFollowFromRecordedEntries) {
  Strings recordings(testing::kGoldenScenarios.begin(), testing::kGoldenScenarios.end());
  recordings.emplace_back("dml.gtid-off");
  for (const std::string& recording : recordings) {
    SCOPED_TRACE(recording);
    ExpectEqualButForIdAndTime(GoldenLines(recording + ".flat.jsonl"),
                               Flattened(Recorded(recording)));
  }
}

TEST(Golden, GtidsAreShownOnlyIfWantedAndKnown) {
  const Entries expected = Corrected("dml.gtid-off");
  ExpectEqual(Encoded("dml", /*show_gtids=*/false), expected);
  ExpectEqual(Encoded("dml", /*show_gtids=*/true, /*has_gtids=*/false), expected);
  ExpectEqualButForIdAndTime(EncodedFlat("dml", /*has_gtids=*/false), Flattened(expected));
}

TEST(Golden, AnInvisibleColumnDoesNotStallTheStream) {
  const Entries entries = Encoded("stall_invisible");
  ASSERT_EQ(entries.size(), 3 + 3 * 3);
  ExpectEqual({entries.front()}, Recorded("stall_invisible"));
  EXPECT_EQ(entries[5].header.eventtype(), wire::CREATE);
  EXPECT_EQ(entries[5].header.tablename(), "t");

  const Strings messages = Flattened(entries);
  ExpectEqualButForIdAndTime(EncodedFlat("stall_invisible"), messages);
  Strings rows;
  for (const std::string& text : messages) {
    const Json message = Json::parse(text);
    for (const Json& row : message["data"]) {
      rows.push_back(Json{{"table", message["table"]}, {"row", row}}.dump());
    }
  }
  std::ranges::sort(rows);
  EXPECT_EQ(rows, GoldenLines("stall_invisible.select.jsonl"));
}

}  // namespace
}  // namespace millrace::format
