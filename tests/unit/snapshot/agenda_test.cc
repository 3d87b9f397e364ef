#include "server/snapshot/agenda.h"

#include <gmock/gmock.h>

namespace millrace::snapshot {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// The consumer gets the tables of `d` that start with a letter.
class AgendaTest : public ::testing::Test {
 protected:
  AgendaTest() {
    Run("CREATE DATABASE d CHARSET utf8mb4");
    for (const std::string name : {"c", "a", "b", "_ghost"})
      Run("CREATE TABLE " + name + " (id INT PRIMARY KEY, v INT)");
  }

  void Start(const LoadOrder& order = {}, const std::optional<LoadProgress>& progress = {}) {
    agenda_.emplace(order, progress, schema_,
                    filter::TableFilter{.white = filter::TablePatterns(R"(d\.[a-z].*)")}, false);
  }

  // With `a` done, and a part of `b`.
  void StartInB() {
    Start();
    agenda_->Current();
    agenda_->FinishCurrent();
    agenda_->Current();
    agenda_->progress().key_columns = {"id"};
    agenda_->progress().encrypted_key = "7";
  }

  bool Run(const std::string& sql) {
    const tsdb::Statement statement{.sql = sql, .database = "d", .server_version = 80402};
    const tsdb::StatementSummary summary = tsdb::Summarize(statement);
    if (summary.shapes_schema()) schema_.Apply(statement);
    return agenda_ && agenda_->Follow(statement, summary).disturbs;
  }

  // Each with the key that it goes on after.
  std::vector<std::string> Rest() {
    std::vector<std::string> names;
    for (; const auto table = agenda_->Current(); agenda_->FinishCurrent())
      names.push_back(table->name.table + agenda_->progress().encrypted_key);
    return names;
  }

  tsdb::Schema schema_;
  std::optional<Agenda> agenda_;
};

TEST_F(AgendaTest, TakesTheConsumersTablesByName) {
  Start();
  EXPECT_THAT(Rest(), ElementsAre("a", "b", "c"));
  Start({.tables = R"(d\.c,d\._ghost)"});
  EXPECT_THAT(Rest(), ElementsAre("c"));
}

TEST_F(AgendaTest, GoesOnOnlyFromProgressOfItsOwnOrder) {
  StartInB();
  const LoadProgress progress = agenda_->progress();
  Start({}, progress);
  EXPECT_FALSE(agenda_->IsUnfinished({"d", "a"}));
  EXPECT_TRUE(agenda_->IsUnderWay({"d", "b"}));
  EXPECT_TRUE(agenda_->IsUnfinished({"d", "c"}));
  EXPECT_THAT(Rest(), ElementsAre("b7", "c"));
  Start({.number = 5}, progress);
  EXPECT_THAT(Rest(), ElementsAre("a", "b", "c"));
}

TEST_F(AgendaTest, OnlyDdlOnTheTableUnderWayDisturbsIt) {
  StartInB();
  EXPECT_FALSE(Run("ALTER TABLE c ADD w INT"));
  EXPECT_FALSE(Run("CREATE VIEW w AS SELECT 1"));
  EXPECT_FALSE(Run("CREATE DATABASE e"));
  EXPECT_FALSE(Run("CREATE DATABASE IF NOT EXISTS d"));
  EXPECT_FALSE(Run("ALTER DATABASE CHARSET latin1"));
  EXPECT_FALSE(Run("DROP DATABASE e"));
  EXPECT_TRUE(Run("ALTER TABLE b ADD w INT"));
  EXPECT_TRUE(Run("TRUNCATE b"));
  EXPECT_THAT(Rest(), ElementsAre("b7", "c"));
}

TEST_F(AgendaTest, DroppedTablesAreLeftOut) {
  StartInB();
  EXPECT_TRUE(Run("DROP DATABASE d"));
  EXPECT_TRUE(agenda_->IsMissing());
  EXPECT_THAT(Rest(), IsEmpty());
}

TEST_F(AgendaTest, UnloadedRowsAreFollowedToANameThatIsDone) {
  StartInB();
  EXPECT_FALSE(Run("RENAME TABLE a TO x, c TO a, x TO c"));
  EXPECT_THAT(Rest(), ElementsAre("b7", "a", "c"));
}

TEST_F(AgendaTest, AnAlterMayRenameToo) {
  StartInB();
  EXPECT_TRUE(Run("ALTER TABLE b ADD w INT, RENAME TO aa"));
  EXPECT_THAT(Rest(), ElementsAre("aa", "c"));
}

TEST_F(AgendaTest, ALoadedTableIsNotLoadedAgainForItsRename) {
  StartInB();
  Run("RENAME TABLE a TO aa");
  EXPECT_THAT(Rest(), ElementsAre("b7", "c"));
}

TEST_F(AgendaTest, ACutOverRestartsTheTable) {
  StartInB();
  EXPECT_TRUE(Run("RENAME TABLE b TO _old, _ghost TO b"));
  EXPECT_THAT(Rest(), ElementsAre("b", "c"));
}

TEST_F(AgendaTest, SoDoesOneInTwoSteps) {
  StartInB();
  Run("RENAME TABLE b TO _old");
  EXPECT_EQ(agenda_->Current()->name.table, "c");
  Run("RENAME TABLE _ghost TO b");
  EXPECT_THAT(Rest(), ElementsAre("c", "b"));
}

TEST_F(AgendaTest, AKeyThatWasAwayRestartsTheTable) {
  StartInB();
  Run("ALTER TABLE b RENAME COLUMN id TO other");
  Run("ALTER TABLE b RENAME COLUMN other TO id");
  EXPECT_THAT(Rest(), ElementsAre("b", "c"));
}

TEST_F(AgendaTest, ARepairKeepsToItsTable) {
  Start({.repaired = QualifiedName("d", "b")});
  Run("RENAME TABLE b TO x, a TO b, x TO a");
  EXPECT_THAT(Rest(), ElementsAre("b"));
}

}  // namespace
}  // namespace millrace::snapshot
