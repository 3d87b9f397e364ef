#include "server/snapshot/table_queue.h"

#include <gmock/gmock.h>

namespace millrace::snapshot {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// The consumer gets the tables of `d` that start with a letter.
class TableQueueTest : public ::testing::Test {
 protected:
  TableQueueTest() {
    Run("CREATE DATABASE d CHARSET utf8mb4");
    for (const std::string name : {"c", "a", "b", "_ghost"})
      Run("CREATE TABLE " + name + " (id INT PRIMARY KEY, v INT)");
  }

  void Start(const SnapshotRequest& request = {},
             const std::optional<SnapshotProgress>& progress = {}) {
    queue_.emplace(request, progress, schema_,
                   filter::TableFilter{.white = filter::TablePatterns(R"(d\.[a-z].*)")}, false);
  }

  // With `a` done, and a part of `b`.
  void StartInB() {
    Start();
    queue_->Current();
    queue_->FinishCurrent();
    queue_->Current();
    queue_->progress().key_columns = {"id"};
    queue_->progress().encrypted_key = "7";
  }

  bool Run(const std::string& sql) {
    const tsdb::Statement statement{.sql = sql, .database = "d", .server_version = 80402};
    const tsdb::StatementSummary summary = tsdb::Summarize(statement);
    if (summary.shapes_schema()) schema_.Apply(statement);
    return queue_ && queue_->Follow(statement, summary).disturbs;
  }

  // Lists the tables left, each with the key to resume after.
  std::vector<std::string> Rest() {
    std::vector<std::string> names;
    for (; const auto table = queue_->Current(); queue_->FinishCurrent())
      names.push_back(table->name.table + queue_->progress().encrypted_key);
    return names;
  }

  tsdb::Schema schema_;
  std::optional<TableQueue> queue_;
};

TEST_F(TableQueueTest, TakesTheConsumersTablesByName) {
  Start();
  EXPECT_THAT(Rest(), ElementsAre("a", "b", "c"));
  Start({.tables = R"(d\.c,d\._ghost)"});
  EXPECT_THAT(Rest(), ElementsAre("c"));
}

TEST_F(TableQueueTest, GoesOnOnlyFromProgressOfItsOwnRequest) {
  StartInB();
  const SnapshotProgress progress = queue_->progress();
  Start({}, progress);
  EXPECT_FALSE(queue_->IsUnfinished({"d", "a"}));
  EXPECT_TRUE(queue_->IsUnderWay({"d", "b"}));
  EXPECT_TRUE(queue_->IsUnfinished({"d", "c"}));
  EXPECT_THAT(Rest(), ElementsAre("b7", "c"));
  Start({.number = 5}, progress);
  EXPECT_THAT(Rest(), ElementsAre("a", "b", "c"));
}

TEST_F(TableQueueTest, OnlyDdlOnTheTableUnderWayDisturbsIt) {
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

TEST_F(TableQueueTest, DroppedTablesAreLeftOut) {
  StartInB();
  EXPECT_TRUE(Run("DROP DATABASE d"));
  EXPECT_TRUE(queue_->IsMissing());
  EXPECT_THAT(Rest(), IsEmpty());
}

TEST_F(TableQueueTest, UnloadedRowsAreFollowedToANameThatIsDone) {
  StartInB();
  EXPECT_FALSE(Run("RENAME TABLE a TO x, c TO a, x TO c"));
  EXPECT_THAT(Rest(), ElementsAre("b7", "a", "c"));
}

TEST_F(TableQueueTest, AnAlterMayRenameToo) {
  StartInB();
  EXPECT_TRUE(Run("ALTER TABLE b ADD w INT, RENAME TO aa"));
  EXPECT_THAT(Rest(), ElementsAre("aa", "c"));
}

TEST_F(TableQueueTest, ALoadedTableIsNotLoadedAgainForItsRename) {
  StartInB();
  Run("RENAME TABLE a TO aa");
  EXPECT_THAT(Rest(), ElementsAre("b7", "c"));
}

TEST_F(TableQueueTest, ACutOverRestartsTheTable) {
  StartInB();
  EXPECT_TRUE(Run("RENAME TABLE b TO _old, _ghost TO b"));
  EXPECT_THAT(Rest(), ElementsAre("b", "c"));
}

TEST_F(TableQueueTest, SoDoesOneInTwoSteps) {
  StartInB();
  Run("RENAME TABLE b TO _old");
  EXPECT_EQ(queue_->Current()->name.table, "c");
  Run("RENAME TABLE _ghost TO b");
  EXPECT_THAT(Rest(), ElementsAre("c", "b"));
}

TEST_F(TableQueueTest, AKeyThatWasAwayRestartsTheTable) {
  StartInB();
  Run("ALTER TABLE b RENAME COLUMN id TO other");
  Run("ALTER TABLE b RENAME COLUMN other TO id");
  EXPECT_THAT(Rest(), ElementsAre("b", "c"));
}

TEST_F(TableQueueTest, ARepairKeepsToItsTable) {
  Start({.repaired = QualifiedName("d", "b")});
  Run("RENAME TABLE b TO x, a TO b, x TO a");
  EXPECT_THAT(Rest(), ElementsAre("b"));
}

}  // namespace
}  // namespace millrace::snapshot
