#include "server/binlog/masks.h"

#include <gtest/gtest.h>

#include "proto/error.h"

namespace millrace::binlog {
namespace {

using MaskKind = rows::Mask::Kind;

constexpr const char* kMaskKey = "0123456789abcdef";

void FollowSql(Masks& masks, const std::string& sql, uint32_t version = 80033) {
  masks.Follow({.sql = sql, .database = "d", .server_version = version});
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
                            "d.t:e\u0301=null",
                            "d.\u304b\u3099:a=null",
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
  after.Adopt(before.heirs());
  EXPECT_TRUE(after.Concerns({"d", "u"}));
  EXPECT_FALSE(after.Concerns({"d", "y"}));
  EXPECT_TRUE(after.Unmatched({"d.u:a"}).empty());
  EXPECT_EQ(after.Unmatched({"d.y:a"}), std::vector<std::string>{"d.t:a"});
}

}  // namespace
}  // namespace millrace::binlog
