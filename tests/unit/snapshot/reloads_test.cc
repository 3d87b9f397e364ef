#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "proto/cursor_json.h"
#include "server/snapshot/table_queue.h"

namespace millrace::snapshot {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class ReloadsTest : public ::testing::Test {
 protected:
  ReloadsTest() {
    Run("CREATE DATABASE d CHARSET utf8mb4");
    for (const std::string name : {"a", "b", "c", "_ghost"})
      Run("CREATE TABLE " + name + " (id INT PRIMARY KEY, v INT)");
    Connect("[a-z]");
  }

  // Goes on from the stored form of the progress so far. Returns the tables that are not loaded.
  std::vector<std::string> Connect(const std::string& tables,
                                   const std::optional<SnapshotRequest>& request = {}) {
    std::optional<SnapshotProgress> stored;
    if (queue_) {
      stored = SnapshotProgressFromJson(ToJson(queue_->progress()));
      EXPECT_EQ(stored, queue_->progress());
    }
    const std::string white = "d\\." + tables;
    queue_.emplace(request, stored, schema_,
                   filter::TableFilter{.white = filter::TablePatterns(white)}, is_for_copy_);
    std::vector<std::string> names;
    for (const auto& name : queue_->reloads().ChangeFilter({white, "", ""}, loads_added_))
      names.push_back(name.table);
    return names;
  }

  // Returns whether a copy must skip the statement.
  bool Run(const std::string& sql) {
    const tsdb::Statement statement{.sql = sql, .database = "d", .server_version = 80402};
    const tsdb::StatementSummary summary = tsdb::Summarize(statement);
    if (summary.shapes_schema()) schema_.Apply(statement);
    return queue_ && queue_->Follow(statement, summary).is_superseded;
  }

  // Lists the tables left, each with its extent, if it is a reload, and the key to resume after.
  std::vector<std::string> Rest() {
    std::vector<std::string> names;
    for (; const auto table = queue_->Current(); queue_->FinishCurrent()) {
      const Reload* reload = queue_->reload();
      constexpr std::array kExtents = {" rows", " content", " added", " table"};
      const char* extent =
          reload == nullptr ? "" : kExtents.at(static_cast<size_t>(reload->extent));
      names.push_back(table->name.table + extent + queue_->progress().encrypted_key);
    }
    return names;
  }

  void LoadAPart() {
    queue_->Current();
    queue_->progress().encrypted_key = "7";
    queue_->progress().has_replacement_started = queue_->reload() != nullptr;
  }

  bool is_for_copy_ = true;
  bool loads_added_ = true;
  tsdb::Schema schema_;
  std::optional<TableQueue> queue_;
};

TEST_F(ReloadsTest, OrdinaryDdlOwesNothing) {
  for (const char* sql :
       {"ALTER TABLE a ADD w DATETIME DEFAULT CURRENT_TIMESTAMP, ADD user INT, ADD KEY version (v)",
        "ALTER TABLE a MODIFY id BIGINT AUTO_INCREMENT", "ALTER TABLE a ADD x INT AUTO_INCREMENT=5",
        "ALTER TABLE a ADD y INT, MODIFY v INT DEFAULT (RAND())",
        "ALTER TABLE a ADD z CHAR(9) DEFAULT 'UUID()'", "CREATE TABLE e LIKE b",
        "ALTER TABLE a ADD q DOUBLE AS (id / 3), ADD r INT AS (id + 1) STORED",
        "CREATE TABLE f (u CHAR(36) DEFAULT (UUID()))", "RENAME TABLE a TO g", "TRUNCATE b",
        "ALTER TABLE _ghost ADD u CHAR(36) DEFAULT (UUID())", "RENAME TABLE c TO _c"}) {
    EXPECT_FALSE(Run(sql)) << sql;
    EXPECT_FALSE(queue_->has_work()) << sql;
  }
}

TEST_F(ReloadsTest, MadeUpValuesReplaceTheContent) {
  for (const char* sql : {"ALTER TABLE a ADD u BINARY(16) DEFAULT (UUID_TO_BIN(uuid()))",
                          "ALTER TABLE a ADD (w INT, x DOUBLE DEFAULT (1 + RAND()))",
                          "ALTER TABLE a ADD KEY (v), ADD n INT AUTO_INCREMENT UNIQUE",
                          "ALTER TABLE a DROP n, MODIFY v INT AUTO_INCREMENT, ADD UNIQUE (v)",
                          "ALTER TABLE a ADD q DOUBLE AS (id / 3) STORED",
                          "ALTER TABLE a ADD k INT DEFAULT (WEEK(NOW()))",
                          "ALTER TABLE a ADD y TEXT DEFAULT (CURRENT_USER)"}) {
    EXPECT_FALSE(Run(sql)) << sql;
    EXPECT_THAT(Rest(), ElementsAre("a content")) << sql;
  }
}

TEST_F(ReloadsTest, WhatComesFromOutsideIsLoaded) {
  EXPECT_TRUE(Run("CREATE TABLE e LIKE _ghost"));
  Run("ALTER TABLE b EXCHANGE PARTITION p WITH TABLE _ghost");
  EXPECT_TRUE(Run("ALTER TABLE c IMPORT TABLESPACE"));
  Run("RENAME TABLE a TO _old, _ghost TO a");
  EXPECT_THAT(Rest(), ElementsAre("e table", "b content", "c content", "a table"));
}

TEST_F(ReloadsTest, OnlyACopyIsSentThose) {
  is_for_copy_ = false;
  Connect("[a-z]");
  Run("RENAME TABLE a TO _old, _ghost TO a");
  Run("ALTER TABLE b ADD u CHAR(36) DEFAULT (UUID())");
  EXPECT_FALSE(queue_->has_work());
}

TEST_F(ReloadsTest, DdlRestartsAReplacementAndARenameCarriesIt) {
  Run("ALTER TABLE a ADD n SERIAL");
  LoadAPart();
  EXPECT_TRUE(Run("ALTER TABLE a ADD w INT"));
  EXPECT_FALSE(queue_->progress().has_replacement_started);
  LoadAPart();
  EXPECT_FALSE(Run("RENAME TABLE a TO e"));
  EXPECT_THAT(Rest(), ElementsAre("e table"));
}

TEST_F(ReloadsTest, ATableThatIsOwedInOnePieceStaysSoUnderANewName) {
  queue_->Owe({"d", "a"}, Reload::Extent::kRows, true);
  Run("RENAME TABLE a TO e");
  EXPECT_TRUE(queue_->reloads().IsOwedAtOnce({"d", "e"}));
}

TEST_F(ReloadsTest, AReplacementOutlastsRequests) {
  Run("ALTER TABLE b ADD n SERIAL");
  LoadAPart();
  Connect("[a-z]", SnapshotRequest{.number = 3, .tables = "d\\.a"});
  Connect("[a-z]");
  Connect("[a-z]", SnapshotRequest{.number = 4, .tables = "d\\.c"});
  EXPECT_TRUE(queue_->progress().has_replacement_started);
  EXPECT_THAT(Rest(), ElementsAre("b content7", "c"));
}

TEST_F(ReloadsTest, ARequestsTableIsFinishedFirstUnlessItIsOwedItself) {
  Connect("[a-z]", SnapshotRequest{.number = 3});
  LoadAPart();
  Run("ALTER TABLE c ADD n SERIAL");
  EXPECT_THAT(Rest(), ElementsAre("a7", "c content", "b", "c"));
  Connect("[a-z]", SnapshotRequest{.number = 4, .tables = "d\\.a", .where = "v > 1"});
  LoadAPart();
  Run("ALTER TABLE c ADD m DOUBLE DEFAULT (RAND())");
  Run("ALTER TABLE a ADD n SERIAL");
  EXPECT_THAT(Rest(), ElementsAre("a content", "c content"));
}

TEST_F(ReloadsTest, AWiderFilterOwesWhatItAdds) {
  EXPECT_THAT(Connect("b"), IsEmpty());
  EXPECT_FALSE(queue_->has_work());
  EXPECT_THAT(Connect("[abc]"), IsEmpty());
  EXPECT_FALSE(queue_->IsUnfinished({"d", "b"}));
  EXPECT_TRUE(queue_->IsReplaced({"d", "c"}));
  LoadAPart();
  Connect("[abc]");
  EXPECT_THAT(Rest(), ElementsAre("a added7", "c added"));
  EXPECT_FALSE(queue_->has_work());
}

TEST_F(ReloadsTest, ATableThatAnyFilterLeftOutMeanwhileIsOwed) {
  is_for_copy_ = false;
  Connect("a");
  Connect("[bc]");
  Connect("[abc]");
  EXPECT_THAT(Rest(), ElementsAre("a rows", "b rows", "c rows"));
}

TEST_F(ReloadsTest, WithoutSnapshotsTheAddedTablesAreOnlyNamed) {
  loads_added_ = false;
  queue_.reset();
  EXPECT_THAT(Connect("[ab]"), ElementsAre("a", "b"));
  EXPECT_THAT(Connect("[bc]"), ElementsAre("c"));
  EXPECT_FALSE(queue_->has_work());
}

}  // namespace
}  // namespace millrace::snapshot
