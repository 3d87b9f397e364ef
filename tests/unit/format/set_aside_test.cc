#include "server/format/entry_record_encoder.h"
#include "server/format/flat_record_encoder.h"
#include "server/rows/named_key.h"
#include "tests/support/decoding.h"
#include "tests/support/expect_error.h"

namespace millrace::format {
namespace {

using testing::BinlogBuilder;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Strings = std::vector<std::string>;

std::string Packed(const Strings& values) {
  std::string row;
  for (const std::string& value : values) AppendNullable(row, value);
  return row;
}

// The parameter tells whether the messages are flat.
class SetAsideTest : public ::testing::TestWithParam<bool>, public EntryOutput {
 protected:
  void Open(const binlog::Boundary& /*after*/) override {}
  char* Allocate(size_t size, bool /*is_table_ddl*/) override {
    return records_.emplace_back(FieldSize(size), '?').data();
  }
  void CountRows(uint32_t rows) override { rows_ += rows; }
  void Reach(const binlog::Boundary& /*boundary*/) override {}

  RecordEncoder& Encoder(size_t limit = 1000) {
    RecordEncoder::Setup setup{[](const auto&, const auto&) { return Route{.topic = "topic"}; },
                               SizeLimits(limit, "the.limit"), false,
                               [this](const BadRow& row) {
                                 offered_.push_back(row);
                                 return agrees_;
                               }};
    if (GetParam()) return *(encoder_ = std::make_unique<FlatRecordEncoder>(setup, *this));
    return *(encoder_ = std::make_unique<EntryRecordEncoder>(setup, *this, false));
  }

  void Define(const std::string& columns, const std::string& zone = "UTC") {
    tsdb::Schema schema;
    for (const std::string& sql : Strings{"CREATE DATABASE d CHARSET utf8mb4",
                                          "CREATE TABLE t (" + columns + ", v LONGTEXT)"})
      schema.Apply({.sql = sql, .database = "d", .server_version = 80402});
    table_ = schema.Find({"d", "t"});
    layout_.emplace(
        *table_, rows::TimeZone::Named(zone),
        [](std::string_view name) { return name != "hidden"; }, false);
  }

  void Send(rows::RowReader& rows, RecordEncoder& encoder) {
    const Position position;
    encoder.Open({position, nullptr}, binlog::Boundary(Cursor()));
    encoder.Rows({.provenance = binlog::Provenance::kLoaded}, *encoder.Prepare(*layout_), rows);
  }

  // Sends a large row with these selected values, either as they are or as a kept image.
  const BadRow& Load(Strings values, bool is_kept = false, const Strings& unique_key = {}) {
    values.push_back(large_);
    const std::string selected = Packed(values);
    std::string image;
    rows::RowReader rows;
    rows.StartSelected(*layout_, selected);
    if (is_kept && rows.Next()) {
      rows::RowReader::AppendImage(image, rows.after());
      rows.StartKept(*layout_, rows::RowOperation::kInsert, image);
    }
    offered_.clear();
    Encoder().SetKeyLookup([&](const tsdb::TableName&) { return unique_key; });
    Send(rows, *encoder_);
    return offered_.at(0);
  }

  // What a retry would look for, if the key has the table's first columns.
  Strings Selected(const BadRow& row, size_t width = 1) const {
    std::vector<const tsdb::Column*> columns(width);
    for (size_t index = 0; index < width; ++index) columns[index] = &table_->columns[index];
    Strings keys;
    for (const std::string& key : row.packed_keys)
      keys.push_back(rows::SelectedKey(key, columns).value());
    return keys;
  }

  const std::string large_ = std::string(1000, 'x');
  bool agrees_ = true;
  std::vector<BadRow> offered_;
  Strings records_;
  uint32_t rows_ = 0;
  std::shared_ptr<const tsdb::Table> table_;
  std::optional<rows::RowLayout> layout_;
  std::unique_ptr<RecordEncoder> encoder_;
};

TEST_P(SetAsideTest, ALoggedRowHasItsPositionAndTheKeyThatItHasInASnapshot) {
  BinlogBuilder binlog;
  binlog.Create().Begin().Insert(6).Insert(7, large_);
  const uint64_t offset = binlog.offset() - binlog.events().back().size();
  testing::Decoding().Run(binlog.Insert(8).Commit().events(), Encoder());
  EXPECT_EQ(rows_, 2);
  ASSERT_EQ(offered_.size(), 1);
  const BadRow logged = offered_[0];
  EXPECT_EQ(logged.table, QualifiedName("d", "t"));
  EXPECT_EQ(logged.key, "id=7");
  EXPECT_EQ(logged.position, fmt::format("{}:{}", testing::kBinlogName, offset));
  EXPECT_THAT(logged.reason, ::testing::AllOf(HasSubstr("the.limit"), Not(HasSubstr("xxx"))));

  Define("id INT PRIMARY KEY");
  EXPECT_THAT(Selected(logged), ElementsAre(Packed({"7"})));
  EXPECT_EQ(Load({"7"}).packed_keys, logged.packed_keys);
  EXPECT_EQ(Load({"7"}, true).packed_keys, logged.packed_keys);
  EXPECT_EQ(offered_[0].position, "snapshot");
}

TEST_P(SetAsideTest, ARefusalFailsAsIfNobodyHadBeenAsked) {
  agrees_ = false;
  const auto binlog = BinlogBuilder().Create().Begin().Insert(7, large_).Commit();
  EXPECT_THAT([&] { testing::Decoding().Run(binlog.events(), Encoder()); },
              testing::Fails(Cause::kTooLarge, "the.limit"));
  EXPECT_EQ(offered_.size(), 1);
}

TEST_P(SetAsideTest, NothingIsOfferedIfNoRowCouldFit) {
  Define("id INT PRIMARY KEY");
  const std::string row = Packed({"1", ""});
  rows::RowReader rows;
  rows.StartSelected(*layout_, row);
  EXPECT_THAT([&] { Send(rows, Encoder(40)); }, testing::Fails(Cause::kTooLarge, "the.limit"));
  EXPECT_THAT(offered_, IsEmpty());
}

TEST_P(SetAsideTest, OnlyTheLargeRowsAreLeftOutOfAnEventOfSeveralParts) {
  constexpr size_t kLimit = kMostBytesOfRows / 4;
  Define("id INT PRIMARY KEY");
  std::string selected;
  for (int id = 0; id < 30; ++id) {
    const bool is_large = id == 0 || id == 17 || id == 18 || id == 29;
    selected += Packed(
        {std::to_string(id), std::string(is_large ? kLimit : kLimit / 3, is_large ? 'x' : 'y')});
  }
  rows::RowReader rows;
  rows.StartSelected(*layout_, selected);
  Send(rows, Encoder(kLimit));
  Strings keys;
  for (const BadRow& row : offered_) keys.push_back(row.key);
  EXPECT_THAT(keys, ElementsAre("id=0", "id=17", "id=18", "id=29"));
  EXPECT_EQ(rows_, 26);
  for (const std::string& record : records_) EXPECT_EQ(record.find("xxxx"), std::string::npos);
}

TEST_P(SetAsideTest, AnUpdateHasBothKeysOnlyIfItChangesTheKey) {
  Define("id INT PRIMARY KEY");
  const auto update = [this](std::vector<rows::Cell> after) {
    std::string images;
    rows::RowReader::AppendImage(images, std::vector<rows::Cell>{{"1", 0}});
    after.push_back({large_, 1});
    rows::RowReader::AppendImage(images, after);
    rows::RowReader rows;
    rows.StartKept(*layout_, rows::RowOperation::kUpdate, images);
    Send(rows, Encoder());
    return Selected(offered_.back());
  };
  EXPECT_THAT(update({{"2", 0}}), ElementsAre(Packed({"1"}), Packed({"2"})));
  EXPECT_THAT(update({{"1", 0}}), ElementsAre(Packed({"1"})));
  EXPECT_THAT(update({}), ElementsAre(Packed({"1"})));
}

TEST_P(SetAsideTest, KeysAreAsTheSourceHasThem) {
  Define("a TIMESTAMP(1), b VARBINARY(4), c CHAR(4) CHARSET latin1, PRIMARY KEY (c, a, b)",
         "Europe/Berlin");
  const Strings values = {"2024-07-01 10:00:00.5", std::string("\xff\0", 2), "\xe4\x80"};
  for (const bool is_kept : {false, true}) {
    EXPECT_THAT(Selected(Load(values, is_kept), 3), ElementsAre(Packed(values)));
    EXPECT_EQ(offered_[0].key, "a=2024-07-01 12:00:00.5, b=0xff00, c=ä€");
  }
}

TEST_P(SetAsideTest, AKeptImageGivesNoKeyThatItsTextLeavesInDoubt) {
  for (const auto& [type, value] : {std::pair("TIMESTAMP", "2024-10-27 00:30:00"),
                                    std::pair("CHAR(4) CHARSET cp932", "\xee\xf9"),
                                    std::pair("CHAR(4) CHARSET ascii", "\x80")}) {
    Define(fmt::format("k {} PRIMARY KEY", type), "Europe/Berlin");
    EXPECT_THAT(Selected(Load({value})), ElementsAre(Packed({value})));
    EXPECT_THAT(Load({value}, true).packed_keys, IsEmpty());
  }
}

TEST_P(SetAsideTest, AUniqueKeyStandsInForAPrimaryOne) {
  Define("k INT NOT NULL UNIQUE");
  EXPECT_THAT(Selected(Load({"5"}, false, {"K"})), ElementsAre(Packed({"5"})));
  EXPECT_THAT(Load({"5"}, false, {"k", "added_since"}).packed_keys, IsEmpty());
  EXPECT_THAT(Load({"5"}).packed_keys, IsEmpty());
}

TEST_P(SetAsideTest, AKeyThatIsMaskedOrLeftOutStaysHidden) {
  Define("id INT, hidden CHAR(9), PRIMARY KEY (id, hidden)");
  EXPECT_THAT(Load({"1", "private"}).packed_keys, IsEmpty());
  EXPECT_EQ(offered_[0].key, "id=1");

  Define("k CHAR(9) PRIMARY KEY");
  layout_->SetMask(0, {rows::Mask::Kind::kPrefix, 2});
  for (const bool is_kept : {false, true}) {
    EXPECT_THAT(Load({"private"}, is_kept).packed_keys, IsEmpty());
    EXPECT_EQ(offered_[0].key, "k=pr");
  }
}

TEST_P(SetAsideTest, ALongKeyIsNotStored) {
  Define("k TEXT, PRIMARY KEY (k(9))");
  std::string value = "\n";
  for (int count = 0; count < 600; ++count) value += "é";
  EXPECT_THAT(Load({value}).packed_keys, IsEmpty());
  EXPECT_EQ(offered_[0].key, "k=?" + value.substr(1, 62) + "...");
}

INSTANTIATE_TEST_SUITE_P(BothFormats, SetAsideTest, ::testing::Bool());

}  // namespace
}  // namespace millrace::format
