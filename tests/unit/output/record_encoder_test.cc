#include <nlohmann/json.hpp>

#include "proto/entry.pb.h"
#include "proto/exact.h"
#include "proto/fields.h"
#include "proto/packet.pb.h"
#include "server/config/key_readers.h"
#include "server/format/entry_record_encoder.h"
#include "server/format/flat_record_encoder.h"
#include "server/output/router.h"
#include "tests/support/decoding.h"
#include "tests/support/expect_error.h"
#include "tests/support/golden.h"

namespace millrace::output {
namespace {

using Json = nlohmann::json;
using Strings = std::vector<std::string>;
using testing::BinlogBuilder;
using testing::GoldenLines;
using testing::Little;

struct Sent {
  uint32_t partition;
  std::string body;
};

struct Encoding {
  struct Output : format::EntryOutput {
    void Open(const binlog::Boundary& /*after*/) override {}
    char* Allocate(size_t size, bool /*is_table_ddl*/) override {
      return fields.emplace_back(format::FieldSize(size), '?').data();
    }
    void Reach(const binlog::Boundary& /*boundary*/) override {}
    Strings fields;
  };

  std::vector<Sent> Run(const testing::Events& events) {
    return Feed([&](format::RecordEncoder& sink) {
      testing::Decoding().Run(events, sink, {.has_gtids = true});
    });
  }

  std::vector<Sent> Feed(const std::function<void(format::RecordEncoder&)>& write) {
    routing.topic.text = "topic";
    const format::RecordEncoder::Setup setup{
        std::bind_front(&Router::Of, std::make_shared<Router>(routing, true)),
        format::SizeLimits(limit, "the.limit"), show_gtids};
    Output output;
    format::FlatRecordEncoder flat_sink(setup, output);
    format::EntryRecordEncoder entry_sink(setup, output, markers);
    write(flat ? static_cast<format::RecordEncoder&>(flat_sink) : entry_sink);
    std::vector<Sent> sent;
    for (const std::string& field : output.fields) {
      Fields entry(field);
      entry.Next();
      const format::BufferedRecord record = format::BufferedRecord::Parse(entry.bytes());
      sent.push_back({record.partition, std::string(record.body)});
    }
    return sent;
  }

  config::RoutingSettings routing;
  bool flat = true;
  bool markers = false;
  bool show_gtids = true;
  size_t limit = 1 << 20;
};

testing::Events Golden(const std::string& scenario) {
  return testing::ReadEvents(testing::GoldenFile(scenario + ".binlog"));
}

wire::Entry EntryOf(const Sent& sent) {
  wire::Messages messages;
  wire::Entry entry;
  EXPECT_TRUE(messages.ParseFromString(sent.body) && messages.messages_size() == 1 &&
              entry.ParseFromString(messages.messages(0)));
  return entry;
}

wire::RowChange ChangeOf(const wire::Entry& entry) {
  wire::RowChange change;
  EXPECT_TRUE(change.ParseFromString(entry.storevalue()));
  return change;
}

Strings IdsIn(const Sent& sent, bool flat) {
  Strings ids;
  if (flat) {
    const Json message = Json::parse(sent.body);
    for (const Json& row : message["data"]) ids.push_back(row["id"]);
  } else {
    const wire::RowChange change = ChangeOf(EntryOf(sent));
    for (const auto& row : change.rowdatas()) ids.push_back(row.aftercolumns(0).value());
  }
  return ids;
}

// One row in a table of LONGTEXT columns. The keys are on prefixes.
testing::Events InsertOf(const std::string& database, const std::string& table,
                         const Json& columns) {
  std::string definitions, keys, values;
  uint64_t nulls = 0;
  for (size_t at = 0; at < columns.size(); ++at) {
    const std::string name = columns[at]["name"];
    definitions += (at > 0 ? "," : "") + name + " LONGTEXT";
    if (columns[at]["isKey"]) keys += (keys.empty() ? "" : ",") + name + "(9)";
    if (columns[at]["value"].is_null()) {
      nulls |= 1U << at;
    } else {
      const std::string value = columns[at]["value"];
      values += Little(value.size(), 4) + value;
    }
  }
  if (!keys.empty()) definitions += ", PRIMARY KEY (" + keys + ")";
  const std::string head = Little(77, 6) + Little(1, 2);
  const std::string count = Little(columns.size(), 1);
  uint64_t nullable = 0;
  for (size_t at = 0; at < columns.size(); ++at) nullable |= columns[at]["isKey"] ? 0 : 1U << at;
  return BinlogBuilder()
      .Ddl(fmt::format("CREATE TABLE {}.{} ({}) CHARSET utf8mb4", database, table, definitions))
      .Begin()
      .Add(binlog::EventType::kTableMap,
           head + Little(database.size(), 1) + database + '\0' + Little(table.size(), 1) + table +
               '\0' + count + std::string(columns.size(), '\xfc') + count +
               std::string(columns.size(), '\4') + Little(nullable, 1))
      .Add(binlog::EventType::kWriteRows,
           head + Little(2, 2) + count + '\xff' + Little(nulls, 1) + values)
      .Commit()
      .events();
}

TEST(RecordEncoders, ChooseCanalsPartitions) {
  const Strings lines = GoldenLines("partition-hash.jsonl");
  int by_case = 0;
  for (const std::string& line : lines) {
    const Json vector = Json::parse(line);
    const testing::Events events = InsertOf(vector["database"], vector["table"], vector["columns"]);
    // Canal's flat form passes over a column that is named in another case.
    if (vector["partitionFlat"] != vector["partitionProtobuf"]) {
      EXPECT_EQ(vector["columns"][0]["name"], "ID");
      ++by_case;
    }
    for (const bool flat : {true, false}) {
      Encoding encoding{{.partition_hash = {.text = vector["partitionHash"]},
                         .partitions = vector["partitionsNum"],
                         .hashes_database = vector["databaseHash"]},
                        flat};
      ASSERT_EQ(encoding.Run(events).at(1).partition, vector["partitionProtobuf"]) << line;
    }
  }
  EXPECT_EQ(lines.size(), 336);
  EXPECT_EQ(by_case, 4);
}

TEST(RecordEncoders, SendAReplacingTruncateWhereverItsRowsGo) {
  using Partitions = std::vector<uint32_t>;
  const Json row = Json::array({{{"name", "v"}, {"isKey", false}, {"value", "a"}}});
  for (const bool flat : {true, false}) {
    const auto encoding = [flat](const std::string& rule) {
      return Encoding{{.partition_hash = {.text = rule}, .partitions = 3}, flat};
    };
    const auto truncated = [&](const std::string& rule,
                               const std::vector<std::string_view>& props) {
      binlog::TextChange change{binlog::ChangeType::kTruncate, true, "TRUNCATE t", "d", "d", "t"};
      for (const std::string_view name : props) change.props.emplace_back(name, "true");
      Partitions partitions;
      for (const Sent& sent :
           encoding(rule).Feed([&](format::RecordEncoder& sink) { sink.Text({}, change); }))
        partitions.push_back(sent.partition);
      return partitions;
    };
    for (const std::string rule : {"d.t", "d.t:$pk$"}) {
      const uint32_t of_rows = encoding(rule).Run(InsertOf("d", "t", row)).at(1).partition;
      ASSERT_NE(of_rows, 0);
      EXPECT_EQ(truncated(rule, {exact::kReplaces}), Partitions{of_rows});
      EXPECT_EQ(truncated(rule, {}), Partitions{0});
    }
    EXPECT_EQ(truncated("d.t:v", {exact::kReplaces}), (Partitions{0, 1, 2}));
    EXPECT_EQ(truncated("d.t:$pk$", {exact::kReplaces, exact::kHasPrimaryKey}),
              (Partitions{0, 1, 2}));
  }
}

std::string WithoutIdAndTime(std::string message) {
  const auto erase_number = [&message](std::string_view key, size_t before) {
    const size_t start = message.rfind(key, before) + key.size();
    message.erase(start, message.find(',', start) - start);
  };
  erase_number(R"(,"id":)", message.rfind(R"(,"isDdl":)"));
  erase_number(R"(,"ts":)", std::string::npos);
  return message;
}

// With the two deliberate differences that the recordings of `dml` show.
Strings Corrected(const std::string& recording) {
  constexpr std::string_view kAmount = R"("amount":")";
  const Strings schemas = {"g_dml", "g_dml", "g_dml2"};
  size_t queries = 0;
  Strings lines = GoldenLines(recording);
  for (std::string& line : lines) {
    for (size_t at = 0; (at = line.find(kAmount, at)) != std::string::npos;) {
      at = line.find('"', at + kAmount.size());
      if (line.compare(at - 2, 2, ".0") == 0) line.insert(at, "0");
    }
    constexpr std::string_view kRowless = R"({"data":null,"database":")";
    if (const size_t at = line.find(std::string(kRowless) + '"');
        at != std::string::npos && line.find(R"("isDdl":false)") != std::string::npos) {
      line.insert(at + kRowless.size(), schemas.at(queries++));
    }
    line = WithoutIdAndTime(line);
  }
  return lines;
}

TEST(FlatRecordEncoder, PartitionsMessagesAsCanalDid) {
  Strings lines;
  Encoding encoding{{.partition_hash = {.text = R"(.*\..*:$pk$)"}, .partitions = 4}};
  for (const Sent& sent : encoding.Run(Golden("dml")))
    lines.push_back(fmt::format("{}\t{}", sent.partition, WithoutIdAndTime(sent.body)));
  // This minimal UPDATE follows the INSERT of its key, where Canal hashed it without one.
  Strings expected = Corrected("dml.flat-partitioned.txt");
  ASSERT_TRUE(
      expected.at(43).starts_with("0\t"
                                  R"({"data":[{"id":"300",)"));
  ASSERT_TRUE(
      expected.at(44).starts_with("3\t"
                                  R"({"data":[{"amount":"3.00"}])"));
  expected[44][0] = '0';
  EXPECT_EQ(lines, expected);
}

TEST(FlatRecordEncoder, WritesCanalsMessagesWithoutGtids) {
  Strings lines;
  for (const Sent& sent : Encoding{.show_gtids = false}.Run(Golden("dml")))
    lines.push_back(WithoutIdAndTime(sent.body));
  EXPECT_EQ(lines, Corrected("dml.gtid-off.flat.jsonl"));
}

TEST(ValueHasher, HashesOurTextAsCanalHashedItsOwn) {
  const auto values_in = [](const Strings& messages) {
    std::map<std::string, std::pair<std::string, std::string>> values;
    for (const std::string& text : messages) {
      const Json message = Json::parse(text);
      const std::string table = message["table"];
      if (message["type"] != "INSERT" || (table != "t_decimal" && table != "t_binary")) continue;
      for (const Json& row : message["data"]) {
        for (const auto& [column, value] : row.items()) {
          if (!value.is_null())
            values[table + row["id"].dump() + column] = {message["mysqlType"][column], value};
        }
      }
    }
    return values;
  };
  Strings messages;
  for (const Sent& sent : Encoding().Run(Golden("types"))) messages.push_back(sent.body);
  const auto ours = values_in(messages);
  for (const auto& [place, canal] : values_in(GoldenLines("types.flat.jsonl"))) {
    const auto& [type, text] = ours.at(place);
    EXPECT_EQ(format::ValueHasher(type)(text), format::JavaHash(canal.second)) << place;
  }
  int differences = 0;
  for (const std::string& line : GoldenLines("types.differences.jsonl")) {
    const Json value = Json::parse(line);
    const std::string table = value["table"];
    if (table != "t_decimal" && table != "t_binary") continue;
    const auto& [type, text] = ours.at(table + value["id"].dump() + std::string(value["column"]));
    EXPECT_EQ(format::ValueHasher(type)(text), format::JavaHash(std::string(value["canal"])))
        << line;
    ++differences;
  }
  EXPECT_EQ(differences, 19);
}

TEST(FlatRecordEncoder, EscapesAtEveryAlignment) {
  BinlogBuilder binlog;
  binlog.Create().Begin();
  Strings values;
  Strings letters = {"é", "\u2028", "😀"};
  for (int code = 0; code < 0x80; ++code) letters.emplace_back(1, static_cast<char>(code));
  for (const std::string& letter : letters) {
    for (size_t before = 0; before <= 17; ++before) {
      for (const size_t after : {0, 8})
        binlog.Insert(
            1, values.emplace_back(std::string(before, 'a') + letter + std::string(after, '~')));
    }
  }
  const std::vector<Sent> sent = Encoding().Run(binlog.Commit().events());
  ASSERT_EQ(sent.size(), values.size() + 1);
  for (size_t at = 0; at < values.size(); ++at) {
    ASSERT_THAT(sent[at + 1].body, ::testing::StartsWith(R"({"data":[{"id":"1","v":)" +
                                                         Json(values[at]).dump() + "}],"));
  }
}

TEST(RecordEncoders, SplitByRowsAndRefuseALargeRow) {
  const auto insert = [](size_t bytes, uint32_t rows) {
    return BinlogBuilder().Create().Begin().Insert(0, std::string(bytes, 'x'), "t", rows).Commit();
  };
  for (const bool flat : {true, false}) {
    Encoding encoding{.flat = flat, .limit = 1000};
    const std::vector<Sent> sent = encoding.Run(insert(100, 40).events());
    Strings ids;
    for (const Sent& part : std::span(sent).subspan(1)) {
      EXPECT_LE(part.body.size() + (flat ? 0 : format::Packets::kMostOverhead), 1000);
      std::ranges::copy(IdsIn(part, flat), std::back_inserter(ids));
    }
    ASSERT_EQ(ids.size(), 40);
    for (size_t at = 0; at < ids.size(); ++at) EXPECT_EQ(ids[at], std::to_string(at));
    EXPECT_LT(sent.size(), 15);
    EXPECT_THAT([&] { encoding.Run(insert(1000, 1).events()); },
                ::testing::AllOf(testing::Fails(ErrorKind::kRefused, "the.limit"),
                                 testing::Fails(Cause::kTooLarge, "d.t")));
  }
}

TEST(RecordEncoders, PassALargeEventOnInPartsWithEachRowInItsPartition) {
  const auto insert = [](size_t bytes) {
    return BinlogBuilder().Create().Begin().Insert(0, std::string(bytes, 'x'), "t", 100).Commit();
  };
  for (const bool flat : {true, false}) {
    Encoding encoding{.flat = flat, .limit = 64 << 20};
    const auto ids_by_partition = [&](size_t bytes) {
      std::map<uint32_t, Strings> ids;
      const std::vector<Sent> sent = encoding.Run(insert(bytes).events());
      for (const Sent& part : std::span(sent).subspan(1)) {
        EXPECT_LT(part.body.size(), format::kMostBytesOfRows + 2 * bytes + 1000);
        std::ranges::copy(IdsIn(part, flat), std::back_inserter(ids[part.partition]));
      }
      return ids;
    };
    EXPECT_EQ(ids_by_partition(100'000), ids_by_partition(1));
    encoding.routing = {.partition_hash = {.text = R"(.*\..*:$pk$)"}};
    encoding.routing.partitions = 3;
    EXPECT_EQ(ids_by_partition(1).size(), 3);
    EXPECT_EQ(ids_by_partition(100'000), ids_by_partition(1));
  }
}

TEST(EntryRecordEncoder, KeepsTheEncodersBytesOrGivesEachRowAnEntry) {
  Encoding::Output whole;
  format::EntryEncoder encoder(whole, true);
  testing::Decoding().Run(Golden("dml"), encoder, {.has_gtids = true});
  Strings kept;
  for (const Sent& sent : Encoding{.flat = false, .markers = true}.Run(Golden("dml")))
    kept.push_back(sent.body);
  EXPECT_EQ(kept, whole.fields);

  Strings expected;
  for (const std::string& field : whole.fields) {
    wire::Entry entry = EntryOf({0, field});
    if (entry.entrytype() != wire::ROWDATA) continue;
    const wire::RowChange change = ChangeOf(entry);
    if (change.rowdatas().empty()) expected.push_back(entry.SerializeAsString());
    for (const wire::RowData& row : change.rowdatas()) {
      wire::RowChange part = change;
      part.clear_rowdatas();
      *part.add_rowdatas() = row;
      entry.set_storevalue(part.SerializeAsString());
      expected.push_back(entry.SerializeAsString());
    }
  }
  Strings split;
  for (const Sent& sent :
       Encoding{{.partition_hash = {.text = R"(.*\..*:$pk$)"}}, false}.Run(Golden("dml")))
    split.push_back(EntryOf(sent).SerializeAsString());
  EXPECT_EQ(split, expected);
}

TEST(Packets, HaveABatchIdOrAVersionAndStayWithinTheirSize) {
  const auto field = [](char letter) { return "\x12\x0a" + std::string(10, letter); };
  for (const std::optional<int64_t> id : {std::optional(INT64_MAX), std::optional<int64_t>()}) {
    format::Packets packets(id);
    for (const char letter : {'a', 'B', 'c', 'd'})
      packets.Add({"topic", letter == 'B' ? 1U : 0U, field(letter)},
                  format::Packets::kMostOverhead + 24);
    Strings found;
    for (const format::BufferedRecord& record : packets.Finish()) {
      wire::Packet packet;
      wire::Messages messages;
      ASSERT_TRUE(packet.ParseFromString(std::string(record.body)));
      ASSERT_TRUE(messages.ParseFromString(packet.body()));
      EXPECT_EQ(packet.SerializeAsString(), record.body);
      EXPECT_EQ(static_cast<int>(packet.type()), 7);
      EXPECT_EQ(packet.version(), id ? 0 : 1);
      EXPECT_EQ(messages.batch_id(), id.value_or(0));
      found.push_back(std::to_string(record.partition));
      for (const std::string& entry : messages.messages()) found.back() += entry[0];
    }
    EXPECT_EQ(found, Strings({"0ac", "1B", "0d"}));
  }
}

TEST(MqKeys, ChooseAmongTheThreeProtobufForms) {
  const auto form = [](const std::string& keys) {
    const config::Properties properties = config::ParseProperties(
        "canal.mq.topic=t\ncanal.mq.flatMessage=false\n" + keys, "instance.properties");
    config::ValueReader reader({&properties}, "example");
    const config::MqSettings mq = ReadMqSettings(reader, config::ServerMode::kKafka, "");
    return std::pair(mq.raw_entries, mq.keeps_markers);
  };
  const std::string parsed = "canal.instance.memory.rawEntry=false\n";
  const std::string markers = "canal.instance.filter.transaction.entry=false\n";
  EXPECT_EQ(form(""), std::pair(true, true));
  EXPECT_EQ(form(parsed), std::pair(false, false));
  EXPECT_EQ(form(parsed + markers), std::pair(false, true));
  EXPECT_EQ(form(markers + "canal.mq.dynamicTopic=.*"), std::pair(false, false));
  EXPECT_EQ(form(markers + "canal.mq.partitionHash=.*"), std::pair(false, false));
}

TEST(MqKeys, KnowTheBrokersSecrets) {
  for (const char* key : {"kafka.sasl.jaas.config", "kafka.sasl.oauthbearer.config",
                          "kafka.ssl.key.pem", "kafka.basic.auth.user.info", "rabbitmq.password",
                          "pulsarmq.roleToken", "canal.aliyun.secretKey"}) {
    EXPECT_TRUE(config::NamesASecret(key)) << key;
  }
}

TEST(SizeLimits, AreLearntByTopic) {
  format::SizeLimits limits(10'000, "usual");
  limits.Learn({"a", 1000, true, "learnt"});
  limits.Learn({"a", 600, true, "learnt"});
  EXPECT_EQ(limits.Of("a").split_at, 300);
  EXPECT_EQ(limits.Of("a").most, 599);
  EXPECT_EQ(limits.Of("b").most, 10'000);
}

}  // namespace
}  // namespace millrace::output
