#include "server/verify/table_pair.h"

#include <gtest/gtest.h>

#include "base/byte_reader.h"
#include "tests/support/expect_error.h"
#include "tsdb/schema.h"

namespace millrace::verify {
namespace {

using ::testing::ElementsAre;
using testing::Fails;

tsdb::Table TableWith(const std::string& definition, uint32_t version = 80402) {
  tsdb::Schema schema;
  schema.DefineTable({"d", "t"}, {.sql = "CREATE TABLE t " + definition + " CHARSET utf8mb4",
                                  .server_version = version});
  return *schema.Find({"d", "t"});
}

// The first column of each table is its key.
ColumnPairs Paired(const std::string& source, const std::string& target,
                   const std::vector<std::string>& rules = {}) {
  return ColumnPairs::Of({TableWith(source), {0}}, {TableWith(target), {0}}, apply::Mapping(rules));
}

TEST(ColumnPairs, PairsByNameWhateverTheOrderAndCase) {
  const ColumnPairs pairs =
      Paired("(id INT, a DATE, b DATE)", "(ID BIGINT, own INT, B DATE, A DATE)");
  EXPECT_THAT(pairs.names, ElementsAre("id", "a", "b"));
  EXPECT_EQ(pairs.source.at(1).value, "`a`");
  EXPECT_EQ(pairs.target.at(1).value, "`A`");
  EXPECT_TRUE(pairs.lacking.empty());
}

TEST(ColumnPairs, FollowsTheMappingAndListsWhatTheTargetLacks) {
  const ColumnPairs pairs =
      Paired("(id INT, a DATE, left_out INT, b INT)", "(id INT, renamed DATE, b INT)",
             {"d.t.a=renamed", "d.t.left_out=", "d.t.b=absent"});
  EXPECT_THAT(pairs.names, ElementsAre("id", "a"));
  EXPECT_EQ(pairs.target.at(1).value, "`renamed`");
  EXPECT_THAT(pairs.lacking, ElementsAre("absent"));
}

TEST(ColumnPairs, RefusesAKeyThatPacksDifferently) {
  const auto refused = Fails(ErrorKind::kRefused, "not the source's at the column id");
  EXPECT_THAT([] { Paired("(id INT, a INT)", "(a INT, id INT)"); }, refused);
  EXPECT_THAT([] { Paired("(id INT)", "(id CHAR(9))"); }, refused);
  EXPECT_THAT([] { Paired("(id CHAR(9))", "(id CHAR(9) CHARSET latin1)"); }, refused);
  EXPECT_THAT([] { Paired("(id ENUM('a','b'))", "(id ENUM('b','a'))"); }, refused);
  EXPECT_NO_THROW(Paired("(id CHAR(9))", "(id VARCHAR(20) COLLATE utf8mb4_bin)"));
}

TEST(ColumnPairs, RefusesAKeyThatIsAbsentLongerOrReversed) {
  const tsdb::Table table = TableWith("(id INT, a INT)");
  const auto against = [&table](const TableShape& target) {
    return [&table, target] {
      ColumnPairs::Of({table, {0}, "ORDER BY `id`"}, target, apply::Mapping({}));
    };
  };
  EXPECT_THAT(against({table}), Fails(ErrorKind::kRefused, "has no primary key"));
  EXPECT_THAT(against({table, {0, 1}}), Fails(ErrorKind::kRefused, "the same columns"));
  EXPECT_THAT(against({table, {0}, "ORDER BY `id` DESC"}),
              Fails(ErrorKind::kRefused, "directions"));
}

TEST(ColumnPairs, ComparesPeriodsOnlyIfTheTargetKeepsThem) {
  constexpr uint32_t kVersion = tsdb::kMariaDb + 101100;
  const tsdb::Table versioned = TableWith("(id INT) WITH SYSTEM VERSIONING", kVersion);
  const auto paired_with = [&](const tsdb::Table& target) {
    return ColumnPairs::Of({versioned, {0}, "", kVersion}, {target, {0}, "", kVersion},
                           apply::Mapping({}));
  };
  EXPECT_THAT(paired_with(versioned).names, ElementsAre("id", "row_start"));
  const ColumnPairs plain = paired_with(TableWith("(id INT)", kVersion));
  EXPECT_FALSE(plain.has_periods);
  EXPECT_TRUE(plain.lacking.empty());
}

TEST(CompareAs, ConvertsOnlyWhereTheTwoTypesPrintEqualValuesDifferently) {
  const auto value = [](const std::string& source, const std::string& target) {
    return Paired("(id INT, v " + source + ")", "(id INT, v " + target + ")").source.at(1).value;
  };
  EXPECT_EQ(value("DECIMAL(9,2)", "DECIMAL(12,4)"), "CAST(`v` AS DECIMAL(65, 4))");
  EXPECT_EQ(value("DATETIME", "DATETIME(3)"), "CAST(`v` AS DATETIME(6))");
  EXPECT_EQ(value("TEXT CHARSET latin1", "TEXT"), "CONVERT(`v` USING utf8mb4)");
  EXPECT_EQ(value("TEXT CHARSET latin1", "BLOB"), "`v`");
  EXPECT_EQ(value("ENUM('a','b')", "ENUM('a','b')"), "CAST(`v` AS UNSIGNED)");
  EXPECT_EQ(value("ENUM('a','b')", "ENUM('b','a')"), "CONVERT(`v` USING utf8mb4)");
}

TEST(CompareAs, TreatsTextAsJsonIfItsCounterpartIs) {
  const ComparedColumn copy = Paired("(id INT, v JSON)", "(id INT, v LONGTEXT)").target.at(1);
  EXPECT_TRUE(copy.is_json);
  EXPECT_TRUE(copy.is_respelt);
}

TEST(TablePair, ShowsAKeyAsUtf8OrHex) {
  const TablePair pair{.key = TableWith("(a INT, b CHAR(1) CHARSET latin1, c BINARY(2))").columns};
  std::string key;
  for (const char* part : {"-7", "\xe9", "\x01\x02"}) AppendNullable(key, std::string_view(part));
  EXPECT_THAT(pair.KeyText(key), ElementsAre("-7", "é", "0x0102"));
}

}  // namespace
}  // namespace millrace::verify
