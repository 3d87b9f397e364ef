#include "server/apply/ddl/ddl_scope.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "server/binlog/scope_marks.h"
#include "server/format/wire_buffer.h"

namespace millrace::apply {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// What an applier whose filter passes the tables d.in* makes of a statement, with the server's
// marks. A held part is given by its reason.
std::vector<std::string> PartsOf(const std::string& sql,
                                 const std::vector<std::string>& earlier = {}) {
  constexpr int kHeaderProps = 12;
  tsdb::Schema schema;
  schema.DefineDatabase("d", "latin1");
  for (const std::string& each : earlier) schema.Apply({each, "d"});
  format::WireBuffer header;
  for (const auto& [key, value] :
       binlog::ScopeMarks({sql, "d"}, schema, {filter::TablePatterns(R"(d\.in.*,mysql\..*)")}))
    header.Pair(kHeaderProps, key, value);
  client::Entry entry;
  entry.sql = sql;
  entry.default_database = "d";
  entry.header = header.view();
  std::vector<std::string> parts;
  for (const DdlPlan& plan : SplitByScope(entry, PlanDdl(entry, Mapping({})))) {
    parts.push_back(plan.obstacle.empty() ? plan.statement.sql : plan.obstacle);
    std::erase(parts.back(), '`');
  }
  return parts;
}

TEST(DdlScope, WhatIsInsideKeepsItsText) {
  for (const char* sql :
       {"RENAME TABLE in1 TO in2", "DROP TABLE in1, in2", "CREATE TABLE in1 LIKE in2",
        "ALTER TABLE in1 EXCHANGE PARTITION p WITH TABLE in2"})
    EXPECT_THAT(PartsOf(sql), ElementsAre(sql));
}

TEST(DdlScope, WhatIsOutsideOrIsLoadedIsLeftOut) {
  for (const char* sql :
       {"CREATE DATABASE e", "ALTER DATABASE d READ ONLY = 1", "DROP DATABASE e",
        "RENAME TABLE x TO in1", "RENAME TABLE in1 TO x, y TO in1",
        "RENAME TABLE x TO in1, in1 TO y", "ALTER TABLE x ADD n INT, RENAME in1",
        "CREATE TABLE in1 (LIKE x)", "ALTER TABLE x EXCHANGE PARTITION p WITH TABLE in1",
        "ALTER TABLE in1 CONVERT PARTITION p TO TABLE x", "ALTER TABLE in1 DISCARD TABLESPACE",
        "ALTER TABLE in1 IMPORT PARTITION p TABLESPACE"})
    EXPECT_THAT(PartsOf(sql), IsEmpty()) << sql;
}

TEST(DdlScope, ATableThatLeavesIsDropped) {
  for (const char* sql :
       {"DROP TABLE x, in1, mysql.x", "RENAME TABLE in1 TO x", "RENAME TABLE in1 TO _in1_del",
        "RENAME TABLE in1 TO in2, in2 TO e.in1", "ALTER TABLE in1 ADD n INT, RENAME x",
        "ALTER TABLE x CONVERT TABLE in1 TO PARTITION p VALUES IN (1)"})
    EXPECT_THAT(PartsOf(sql), ElementsAre("DROP TABLE IF EXISTS d.in1")) << sql;
  EXPECT_THAT(PartsOf("RENAME TABLE in1 TO x, in2 TO in1"),
              ElementsAre("DROP TABLE IF EXISTS d.in1", "RENAME TABLE d.in2 TO d.in1"));
}

TEST(DdlScope, ATableStaysUntilItsShadowIsLoaded) {
  const std::vector<std::string> shadow = {"CREATE TABLE __in1_new (n INT)"};
  EXPECT_THAT(PartsOf("ALTER TABLE in1 RENAME _in1_del", shadow), IsEmpty());
  EXPECT_THAT(PartsOf("ALTER TABLE in1 RENAME x", shadow),
              ElementsAre("DROP TABLE IF EXISTS d.in1"));
  EXPECT_THAT(PartsOf("DROP TABLE in1", shadow), ElementsAre("DROP TABLE in1"));
}

TEST(DdlScope, ASwapTakesNoNameOutside) {
  EXPECT_THAT(PartsOf("RENAME TABLE in1 TO x, in2 TO in1, x TO in2"),
              ElementsAre("RENAME TABLE d.in1 TO d.millrace_renaming_0, d.in2 TO d.in1, "
                          "d.millrace_renaming_0 TO d.in2"));
}

TEST(DdlScope, AViewIsNotRenamed) {
  EXPECT_THAT(PartsOf("RENAME TABLE in1 TO in2, in3 TO in1", {"CREATE VIEW in1 AS SELECT 1"}),
              ElementsAre("RENAME TABLE d.in3 TO d.in1"));
}

TEST(DdlScope, WhatIsNotRecognisedIsHeld) {
  EXPECT_THAT(PartsOf("DROP NOVELTY x"), ElementsAre(::testing::HasSubstr("not recognised")));
}

}  // namespace
}  // namespace millrace::apply
