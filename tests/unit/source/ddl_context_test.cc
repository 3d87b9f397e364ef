#include "server/source/ddl_context.h"

#include <gtest/gtest.h>

#include "proto/exact_ddl.h"
#include "server/binlog/change_sink.h"
#include "server/source/scan.h"
#include "server/source/session_zones.h"
#include "tests/support/binlog_builder.h"
#include "tests/support/expect_error.h"

namespace millrace::source {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

// Shows statements to a DDL context as a decoder does. The source cannot be reached.
class DdlContextTest : public ::testing::Test, public ScanVisitor {
 protected:
  binlog::TextChange Describe(const std::string& sql) {
    if (!context_) {
      context_ = MakeDdlContext(defaults_, []() -> std::unique_ptr<Source> {
        Fail(ErrorKind::kUnavailable, "the source was asked");
      });
    }
    const testing::Events& events = binlog_.Ddl(sql).events();
    while (fed_ < events.size()) groups_.Feed(events[fed_++]);
    return change_;
  }

  void OnStatement(const binlog::Event& event, const binlog::QueryEvent& query) override {
    tsdb::Statement statement = binlog::ToStatement(query, reader().server_version());
    statement.has_xid = is_atomic_;
    change_ = {.type = binlog::ChangeType::kCreate, .is_ddl = true};
    context_->Describe({event, query, statement, tsdb::Summarize(statement), reader(), schema_},
                       &change_);
    schema_.Apply(statement);
  }

  const Position start_{.server_uuid = "source", .file = "bin.000001", .offset = 4};
  DdlDefaults defaults_{
      .version = 80033, .collations = {{"d", "latin1_bin"}}, .read_at = start_, .engine = "MyISAM"};
  bool is_atomic_ = true;
  tsdb::Schema schema_;
  std::unique_ptr<binlog::DdlContext> context_;
  testing::BinlogBuilder binlog_{false};
  binlog::GroupReader groups_{start_, {}, *this};
  size_t fed_ = 0;
  binlog::TextChange change_;
};

TEST_F(DdlContextTest, ATableGetsTheCollationThatItsDatabaseHadAtTheTime) {
  EXPECT_THAT(Describe("CREATE TABLE a (v TEXT)").session,
              Contains(Pair("collation_database", "latin1_bin")));
  Describe("ALTER DATABASE d COLLATE = UTF8MB4_BIN");
  EXPECT_THAT(Describe("CREATE TABLE b (v TEXT)").session,
              Contains(Pair("collation_database", "utf8mb4_bin")));
  Describe("ALTER DATABASE d CHARACTER SET gbk");
  EXPECT_THAT(Describe("CREATE TABLE c (v TEXT)").session,
              Contains(Pair("collation_database", "gbk_chinese_ci")));
}

TEST_F(DdlContextTest, StatementsThatLeaveTheCollationAloneDoNotChangeIt) {
  Describe("ALTER DATABASE d READ ONLY = 0");
  is_atomic_ = false;
  Describe("CREATE DATABASE IF NOT EXISTS d COLLATE gbk_bin");
  is_atomic_ = true;
  EXPECT_THAT(Describe("CREATE TABLE a (v TEXT)").session,
              Contains(Pair("collation_database", "latin1_bin")));
}

TEST_F(DdlContextTest, ACollationThatWasReadLaterIsNotTrustedWithoutAScan) {
  defaults_.read_at.file = "bin.000002";
  EXPECT_NO_THROW(Describe("CREATE TABLE own (v TEXT) CHARSET gbk"));
  EXPECT_THAT([this] { Describe("CREATE TABLE inherits (v TEXT)"); },
              testing::Fails(ErrorKind::kUnavailable, "was asked"));
}

TEST_F(DdlContextTest, AtomicDdlMeansInnoDbAndOtherwiseOnlyTheSourceKnowsTheEngine) {
  EXPECT_THAT(Describe("CREATE TABLE a (v INT)").session,
              Contains(Pair("default_storage_engine", "InnoDB")));
  is_atomic_ = false;
  EXPECT_THAT(Describe("CREATE TABLE b (v INT) ENGINE=CSV").session,
              Contains(Pair("default_storage_engine", "MyISAM")));
  EXPECT_THAT([this] { Describe("CREATE TABLE c (v INT)"); },
              testing::Fails(ErrorKind::kUnavailable, "was asked"));
}

TEST_F(DdlContextTest, PointsOutNamesThatDifferOnlyInCase) {
  EXPECT_THAT(Describe("CREATE TABLE Orders (v INT)").props, IsEmpty());
  EXPECT_THAT(
      Describe("CREATE TABLE orders (v INT)").props,
      ElementsAre(Pair(exact::kNamesakeDatabase, "d"), Pair(exact::kNamesakeTable, "Orders")));
  EXPECT_THAT(Describe("CREATE DATABASE D COLLATE gbk_bin").props,
              ElementsAre(Pair(exact::kNamesakeDatabase, "d")));
}

TEST_F(DdlContextTest, PassesOnTheClientsBytesUnlessTheyAreAscii) {
  const std::string sql = "CREATE TABLE a (v INT) COMMENT 'é'";
  EXPECT_THAT(Describe(sql).props, ElementsAre(Pair(exact::kClientBytes, ToHex(sql))));
}

TEST(SessionZones, AnOffsetNeedsNoConnection) {
  EXPECT_FALSE(SessionZones().OffsetFor("+08:00", {}, 0, nullptr));
  EXPECT_FALSE(SessionZones().OffsetFor("-03:30", {}, 0, nullptr));
}

TEST(ConvertsByZone, IsTrueOnlyBetweenInstantsAndLocalTimes) {
  const auto converts = [](const std::string& clause) {
    tsdb::Schema schema;
    schema.DefineTable({"d", "t"}, {.sql = "CREATE TABLE t (instant TIMESTAMP, wall DATETIME)",
                                    .server_version = 80402});
    return ConvertsByZone(
        {.sql = "ALTER TABLE t " + clause, .database = "d", .server_version = 80402},
        *schema.Find({"d", "t"}));
  };
  EXPECT_TRUE(converts("MODIFY instant DATETIME"));
  EXPECT_TRUE(converts("CHANGE WALL other TIMESTAMP"));
  EXPECT_TRUE(converts("ADD d DATE AS (DATE(instant)) STORED"));
  EXPECT_FALSE(converts("MODIFY instant TIMESTAMP(6)"));
  EXPECT_FALSE(converts("ADD d DATE AS (DATE(wall)) STORED"));
}

}  // namespace
}  // namespace millrace::source
