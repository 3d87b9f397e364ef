#include <gmock/gmock.h>

#include "server/source/ddl_ahead.h"
#include "server/source/scan.h"
#include "tests/support/binlog_builder.h"

namespace millrace::source {
namespace {

DdlWatch Watched(const testing::BinlogBuilder& binlog, bool fold_names = false) {
  DdlWatch watch(fold_names);
  binlog::GroupReader reader({.file = "bin.000001", .offset = 4}, {}, watch);
  for (const std::string& event : binlog.events()) reader.Feed(event);
  return watch;
}

TEST(DdlWatch, NamesTheFirstStatementThatChangedATable) {
  testing::BinlogBuilder binlog;
  const uint64_t first = binlog.Gtid().offset();
  binlog.Query("ALTER TABLE t ADD a INT").Ddl("ALTER TABLE t ADD b INT");
  EXPECT_EQ(Watched(binlog).ChangeOf({"d", "t"}), fmt::format("bin.000001:{}", first));
  EXPECT_FALSE(Watched(binlog).ChangeOf({"d", "other"}));
}

TEST(DdlWatch, IgnoresRowsAndAccounts) {
  EXPECT_TRUE(Watched(testing::BinlogBuilder().Transaction(1).Ddl("CREATE USER u")).saw_nothing());
}

TEST(DdlWatch, ADatabaseChangesItsTablesOnlyWhenItIsDropped) {
  const DdlWatch watch =
      Watched(testing::BinlogBuilder().Ddl("DROP DATABASE a").Ddl("ALTER DATABASE b CHARSET gbk"));
  EXPECT_TRUE(watch.ChangeOf({"a", "t"}));
  EXPECT_FALSE(watch.ChangeOf({"b", "t"}));
}

TEST(DdlWatch, FoldsNamesOnlyIfTheSourceDoes) {
  const testing::BinlogBuilder binlog = testing::BinlogBuilder().Ddl("DROP TABLE Orders");
  EXPECT_TRUE(Watched(binlog, true).ChangeOf({"D", "ORDERS"}));
  EXPECT_FALSE(Watched(binlog, false).ChangeOf({"d", "orders"}));
}

TEST(DdlAhead, FollowsATableUntilItIsDroppedOrReplaced) {
  tsdb::Schema schema;
  schema.DefineTable({"d", "t"}, {.sql = "CREATE TABLE t (a INT)", .server_version = 80402});
  const auto table = schema.Find({"d", "t"});
  const auto after = [&table](const std::string& sql) {
    const tsdb::Statement statement{.sql = sql, .database = "d", .server_version = 80402};
    return DdlAhead::Ddl{statement, tsdb::Summarize(statement)}.Follow(table, false);
  };
  EXPECT_EQ(after("DROP TABLE other"), table);
  EXPECT_THAT(after("ALTER TABLE t ADD b INT"),
              ::testing::Pointee(::testing::Field(&tsdb::Table::columns, ::testing::SizeIs(2))));
  EXPECT_THAT(after("RENAME TABLE t TO u"),
              ::testing::Pointee(::testing::Field(&tsdb::Table::name, tsdb::TableName{"d", "u"})));
  EXPECT_EQ(after("DROP TABLE t"), nullptr);
  EXPECT_EQ(after("CREATE TABLE t (z INT)"), nullptr);
}

}  // namespace
}  // namespace millrace::source
