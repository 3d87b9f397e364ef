#include "server/apply/ddl/ddl_plan.h"

#include <gtest/gtest.h>

namespace millrace::apply {
namespace {

DdlPlan PlanFor(std::string_view sql, const std::vector<std::string>& rules = {}) {
  client::Entry entry;
  entry.sql = sql;
  entry.default_database = "d";
  return PlanDdl(entry, Mapping(rules));
}

TEST(PlanDdl, TellsWhatMayLeaveTheDefinitionsAlone) {
  for (const char* sql :
       {"RENAME TABLE a TO x, b TO a, x TO b", "ALTER TABLE t CHANGE a b INT, CHANGE b a INT",
        "ALTER TABLE t DROP a, RENAME COLUMN b TO a, ADD b INT",
        "ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u"}) {
    EXPECT_TRUE(PlanFor(sql).may_only_move_rows) << sql;
  }
  EXPECT_FALSE(PlanFor("RENAME TABLE a TO b").may_only_move_rows);
}

TEST(PlanDdl, MapsTablesButNotTheirNamesakes) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"ALTER TABLE t ADD t INT COMMENT 'TABLE t'",
       "ALTER TABLE `e`.`u` ADD t INT COMMENT 'TABLE t'"},
      {"CREATE TABLE IF NOT EXISTS x LIKE d.t", "CREATE TABLE IF NOT EXISTS x LIKE `e`.`u`"},
      {"CREATE INDEX t ON t (t)", "CREATE INDEX t ON `e`.`u` (t)"},
      {"DROP TABLE IF EXISTS t, x", "DROP TABLE IF EXISTS `e`.`u`, x"},
      {"CREATE OR REPLACE SEQUENCE IF NOT EXISTS t",
       "CREATE OR REPLACE SEQUENCE IF NOT EXISTS `e`.`u`"},
      {"ALTER TABLE x ADD a INT DEFAULT NEXTVAL(d.t), ADD b INT DEFAULT (NEXT VALUE FOR t)",
       "ALTER TABLE x ADD a INT DEFAULT NEXTVAL(`e`.`u`), ADD b INT DEFAULT (NEXT VALUE FOR "
       "`e`.`u`)"},
      {"ALTER TABLE x ADD CHECK (a LIKE t)", "ALTER TABLE x ADD CHECK (a LIKE t)"},
      {"TRUNCATE t", "TRUNCATE `e`.`u`"},
      {"RENAME TABLE t TO x, y TO t", "RENAME TABLE `e`.`u` TO x, y TO `e`.`u`"},
      {"ALTER TABLE x RENAME COLUMN a TO t", "ALTER TABLE x RENAME COLUMN a TO t"},
      {"ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES p (a)",
       "ALTER TABLE `e`.`u` ADD FOREIGN KEY (a) REFERENCES `d`.`p` (a)"}};
  for (const auto& [sql, mapped] : cases) {
    const DdlPlan plan = PlanFor(sql, {"d.t=e.u"});
    EXPECT_EQ(plan.statement.sql, mapped);
    EXPECT_EQ(plan.obstacle, "") << sql;
  }
}

TEST(PlanDdl, MapsADatabase) {
  EXPECT_EQ(PlanFor("DROP DATABASE IF EXISTS d", {"d=e"}).statement.sql,
            "DROP DATABASE IF EXISTS `e`");
  EXPECT_EQ(PlanFor("DROP TABLE t", {"d=e"}).statement.database, "e");
}

TEST(PlanDdl, AMappedColumnIsAnObstacle) {
  EXPECT_EQ(PlanFor("CREATE INDEX i ON t (a)", {"d.t.a=b"}).obstacle,
            "it names the mapped column a");
  EXPECT_EQ(PlanFor("CREATE INDEX i ON t (c)", {"d.t.a=b"}).obstacle, "");
}

}  // namespace
}  // namespace millrace::apply
