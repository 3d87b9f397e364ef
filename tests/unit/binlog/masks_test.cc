#include "server/binlog/masks.h"

#include <gtest/gtest.h>

#include "tests/support/expect_error.h"
#include "tsdb/schema.h"

namespace millrace::binlog {
namespace {

using MaskKind = rows::Mask::Kind;
using testing::Fails;

constexpr const char* kMaskKey = "0123456789abcdef";

void FollowSql(Masks& masks, const std::string& sql, uint32_t version = 80033) {
  masks.Follow({.sql = sql, .database = "d", .server_version = version});
}

std::vector<std::shared_ptr<const tsdb::Table>> TablesOf(const std::string& create) {
  tsdb::Schema schema;
  schema.DefineDatabase("d", "utf8mb4");
  schema.Apply({.sql = create, .database = "d", .server_version = 80033});
  return schema.Tables();
}

void NoteSql(Masks& masks, const std::string& create) {
  for (const auto& table : TablesOf(create)) masks.Note(table->name, table->columns);
}

TEST(Masks, ReadsRulesWithAnyCaseAndSpacing) {
  const Masks masks(" D.T : A = NULL / b=Hash/, d.u:É=prefix( 3 ),", kMaskKey);
  EXPECT_EQ(masks.Of({"d", "t"}, "a"), rows::Mask{MaskKind::kNull});
  EXPECT_EQ(masks.Of({"d", "T"}, "B"), (rows::Mask{MaskKind::kHash, 0, kMaskKey}));
  EXPECT_EQ(masks.Of({"d", "u"}, "é"), (rows::Mask{MaskKind::kPrefix, 3}));
  EXPECT_FALSE(masks.Of({"d", "u"}, "a"));
  EXPECT_FALSE(masks.Concerns({"d", "tt"}));
}

TEST(Masks, RefusesRulesThatWouldMaskNothing) {
  for (const char* rules : {"t:a=null",
                            "d.t",
                            "d.t:a",
                            "d.t:=null",
                            ".t:a=null",
                            "d.:a=null",
                            "d. t:a=null",
                            "d.*:a=null",
                            "d.t_%:a=null",
                            "d.t:*=null",
                            "d.t:`a`=null",
                            "d.t:'a'=null",
                            "d.t:a=null;b=null",
                            "d.t:a=null b=null",
                            "d.t:a;b=null",
                            "d.t:a=null d.u:b=null",
                            "d.t:a=null,b=null",
                            "d.t:a=md5",
                            "d.t:a=prefix(-1)",
                            "d.t:a=prefix()",
                            "d.t:a=null/A=hash"}) {
    EXPECT_THROW(Masks(rules, kMaskKey), Error) << rules;
  }
  EXPECT_THROW(Masks("d.t:a=hash", "short"), Error);
}

TEST(Masks, FollowsEachSpellingOfARename) {
  constexpr uint32_t kMaria = tsdb::kMariaDb + 101119;
  for (const auto& [sql, version] : std::vector<std::pair<std::string, uint32_t>>{
           {"ALTER TABLE t CHANGE COLUMN `A` /* c */ b INT", 80033},
           {"ALTER TABLE d.t RENAME COLUMN a TO b", 80033},
           {"ALTER TABLE t CHANGE t.a t.b INT", 50720},
           {"ALTER TABLE t CHANGE IF EXISTS a b INT", kMaria},
           {"ALTER TABLE t CHANGE a b A_TYPE_TO_COME", 90600}}) {
    Masks masks("d.t:a=null", "");
    FollowSql(masks, sql, version);
    EXPECT_TRUE(masks.Of({"d", "t"}, "b")) << sql;
    EXPECT_TRUE(masks.Of({"d", "t"}, "a")) << sql;
  }
}

TEST(Masks, FollowsATableToAnotherDatabaseButNotToItsNeighbours) {
  Masks masks("d.t:a=null", "");
  FollowSql(masks, "RENAME TABLE t TO e.u, x TO y");
  EXPECT_TRUE(masks.Of({"e", "u"}, "a"));
  EXPECT_FALSE(masks.Concerns({"d", "y"}));
}

TEST(Masks, FollowsMariaDbsConvertedPartitions) {
  Masks masks("d.t:a=null", "");
  FollowSql(masks, "ALTER TABLE t CONVERT PARTITION p TO TABLE u", tsdb::kMariaDb + 101119);
  FollowSql(masks, "ALTER TABLE v CONVERT TABLE u TO PARTITION p VALUES LESS THAN (9)",
            tsdb::kMariaDb + 101119);
  EXPECT_TRUE(masks.Of({"d", "v"}, "a"));
}

TEST(Masks, ANameWithTwoMasksTakesTheStricter) {
  Masks masks("d.t:a=prefix(2)/b=hash", kMaskKey);
  FollowSql(masks, "ALTER TABLE t CHANGE a b INT, CHANGE b a INT");
  for (const char* column : {"a", "b"})
    EXPECT_EQ(masks.Of({"d", "t"}, column), (rows::Mask{MaskKind::kHash, 0, kMaskKey}));
}

TEST(Masks, StoredNamesCountOnlyWhileTheirRuleIsConfigured) {
  Masks before("d.t:a=null,d.x:a=null", "");
  FollowSql(before, "RENAME TABLE t TO u, x TO y");
  Masks after("d.t:a=null", "");
  after.Adopt(before.lineage());
  EXPECT_TRUE(after.Concerns({"d", "u"}));
  EXPECT_FALSE(after.Concerns({"d", "y"}));
  EXPECT_TRUE(after.AbsentFrom(TablesOf("CREATE TABLE u (a INT)")).empty());
  EXPECT_EQ(after.AbsentFrom(TablesOf("CREATE TABLE y (a INT)")), Masks::Rules{"d.t:a"});
}

TEST(Masks, FindsItsTablesInSqlUnderTheirLaterNamesToo) {
  Masks masks("d.users:a=null", "");
  for (const char* sql : {"DELETE FROM t WHERE id IN (SELECT id FROM d.USERS WHERE a = 'x')",
                          "UPDATE t JOIN `users` USING (id)", R"(UPDATE t, "users" SET a = 1)",
                          "UPDATE t SET a = 'cut"})
    EXPECT_TRUE(masks.IsNamedIn(sql)) << sql;
  const std::string other = "INSERT INTO users_log SELECT 'all users' FROM people";
  EXPECT_FALSE(masks.IsNamedIn(other));
  FollowSql(masks, "RENAME TABLE users TO people");
  EXPECT_TRUE(masks.IsNamedIn(other));
}

TEST(Masks, ARuleMustHaveMatchedOnceAndThatIsStored) {
  Masks masks("d.t:a=null/b=null", "");
  NoteSql(masks, "CREATE TABLE t (A INT, c INT)");
  EXPECT_THAT([&] { masks.RequireAllMatched({}); }, Fails(ErrorKind::kInvalid, "no column d.t:b;"));
  FollowSql(masks, "ALTER TABLE t ADD b INT");
  FollowSql(masks, "ALTER TABLE t DROP b");
  Masks restarted("d.t:a=null/b=null", "");
  EXPECT_FALSE(restarted.AllHaveMatched());
  restarted.Adopt(masks.lineage());
  EXPECT_TRUE(restarted.AllHaveMatched());
  EXPECT_NO_THROW(restarted.RequireAllMatched({}));
}

TEST(Masks, AFutureTableIsExcusedOnlyWhileItIsNotThere) {
  Masks masks("d.t:a=null", "", "D.T");
  EXPECT_NO_THROW(masks.RequireAllMatched({}));
  EXPECT_THROW(masks.RequireAllMatched(TablesOf("CREATE TABLE t (b INT)")), Error);
  FollowSql(masks, "RENAME TABLE t TO u");
  EXPECT_THROW(masks.RequireMatched({"d", "u"}), Error);
  EXPECT_NO_THROW(masks.RequireMatched({"d", "other"}));
  EXPECT_THAT([] { Masks("d.tt:a=null", "", "d.t"); }, Fails(ErrorKind::kInvalid, "mask.future"));
}

TEST(Masks, AComputedColumnIsNullUnlessItsOwnRuleHashesIt) {
  Masks masks("d.t:a=prefix(3)/h=hash/p=prefix(3)", kMaskKey);
  NoteSql(masks,
          "CREATE TABLE t (far INT AS (near + 1), a TEXT, near INT AS (LENGTH(a)), n INT, "
          "h TEXT AS (LOWER(a)), p TEXT AS (REVERSE(a)), copy TEXT DEFAULT (a), "
          "open INT AS (n + 1))");
  for (const char* column : {"far", "near", "p", "copy"})
    EXPECT_EQ(masks.Of({"d", "t"}, column), rows::Mask{MaskKind::kNull}) << column;
  EXPECT_EQ(masks.Of({"d", "t"}, "h"), (rows::Mask{MaskKind::kHash, 0, kMaskKey}));
  EXPECT_EQ(masks.Of({"d", "t"}, "a"), (rows::Mask{MaskKind::kPrefix, 3}));
  EXPECT_FALSE(masks.Of({"d", "t"}, "open"));
}

TEST(Masks, AComputedColumnStaysMaskedWithoutItsExpressionWhileItsRuleIsConfigured) {
  Masks masks("d.t:a=null", "");
  FollowSql(masks, "ALTER TABLE t ADD g TEXT AS (LOWER(a)) STORED");
  FollowSql(masks, "ALTER TABLE t CHANGE g plain TEXT");
  EXPECT_TRUE(masks.Of({"d", "t"}, "plain"));
  Masks other("d.t:b=null", "");
  other.Adopt(masks.lineage());
  EXPECT_FALSE(other.Of({"d", "t"}, "plain"));
}

TEST(Masks, FollowsBackThroughAnOnlineSchemaChangeButNotToATemplate) {
  Masks masks("d.t:w=null,d.u:a=null", "");
  std::vector<tsdb::Statement> statements;
  for (const char* sql :
       {"RENAME TABLE old TO t", "CREATE TABLE _t_gho LIKE t", "ALTER TABLE _t_gho CHANGE v w TEXT",
        "RENAME TABLE t TO _t_del, _t_gho TO t", "CREATE TABLE u LIKE model"})
    statements.push_back({.sql = sql, .database = "d", .server_version = 80033});
  masks.FollowBack({"d.t:w", "d.u:a"}, statements);
  EXPECT_TRUE(masks.Of({"d", "old"}, "v"));
  EXPECT_FALSE(masks.Concerns({"d", "model"}));
}

}  // namespace
}  // namespace millrace::binlog
