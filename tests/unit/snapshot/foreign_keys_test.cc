#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "proto/cursor_json.h"
#include "server/snapshot/key_graph.h"
#include "server/snapshot/table_queue.h"

namespace millrace::snapshot {
namespace {

using source::ForeignKey;
using source::KeyClauses;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Key;
using Action = ForeignKey::Action;

tsdb::TableName Named(const std::string& table) { return {"d", table}; }

KeyClauses ClausesOf(const std::string& sql, const std::string& table = "c") {
  return KeyClauses::Of({.sql = sql, .server_version = 80402}, Named(table));
}

TEST(KeyClausesTest, ReadsADefinitionAsTheServerShowsIt) {
  const KeyClauses clauses = ClausesOf(
      "CREATE TABLE `c` (`a` int COMMENT 'REFERENCES x', `b` text, `on` int, PRIMARY KEY (`a`), "
      "UNIQUE KEY `u` (`b`(9),(`on` + 1),`on` DESC), KEY `k` (`k`), CONSTRAINT `f` FOREIGN KEY "
      "(`a`, `on`) REFERENCES `e`.`p` (`x`, `y`) ON DELETE SET NULL ON UPDATE CASCADE, CONSTRAINT "
      "`g` FOREIGN KEY (`a`) REFERENCES `q` (`x`) ON DELETE NO ACTION)");
  EXPECT_THAT(clauses.unique_columns, ElementsAre("a", "b", "on"));
  EXPECT_THAT(
      clauses.foreign_keys,
      ElementsAre(
          ForeignKey{
              Named("c"), {"e", "p"}, {"a", "on"}, {"x", "y"}, Action::kCascade, Action::kSetNull},
          ForeignKey{Named("c"), Named("q"), {"a"}, {"x"}}));
}

TEST(KeyClausesTest, FindsWhatAnAlterDropsAndRenames) {
  const KeyClauses clauses = ClausesOf(
      "ALTER TABLE c CHANGE a A BIGINT, CHANGE COLUMN b e INT, RENAME COLUMN f TO g, DROP FOREIGN "
      "KEY k");
  EXPECT_THAT(clauses.renamed_columns, ElementsAre("b", "e", "f", "g"));
  EXPECT_TRUE(clauses.drops_constraint);
  EXPECT_THAT(clauses.foreign_keys, IsEmpty());
}

class KeyGraphTest : public ::testing::Test {
 protected:
  void Add(const std::string& child, const std::string& clause) {
    graph_.Add(ClausesOf("FOREIGN KEY " + clause, child).foreign_keys.at(0));
  }
  // No copy has the rows of `gap`.
  auto Follow(const std::string& table, const KeyGraph::Change& change,
              const std::string& gap = "") {
    return graph_.Follow(Named(table), change, [&gap](const ForeignKey& key, bool is_first) {
      return !is_first && key.parent.table == gap;
    });
  }

  KeyGraph graph_;
};

TEST_F(KeyGraphTest, FollowsOnlyTheColumnsThatChange) {
  Add("b", "(a) REFERENCES a (id) ON UPDATE CASCADE ON DELETE SET NULL");
  Add("c", "(a, n) REFERENCES b (a, n) ON UPDATE CASCADE");
  Add("e", "(b) REFERENCES b (id) ON UPDATE CASCADE ON DELETE CASCADE");
  EXPECT_THAT(Follow("a", KeyGraph::Columns{"name"}), IsEmpty());
  const auto updated = Follow("a", KeyGraph::Columns{"id"}, "b");
  ASSERT_THAT(updated, ElementsAre(Key(Named("b")), Key(Named("c"))));
  EXPECT_FALSE(updated.at(Named("b")).passes_gap);
  EXPECT_TRUE(updated.at(Named("c")).passes_gap);
  EXPECT_THAT(updated.at(Named("c")).rekeyed, ElementsAre("a"));
  const auto deleted = Follow("a", std::nullopt);
  EXPECT_THAT(deleted.at(Named("c")).nulled, ElementsAre("a"));
  EXPECT_THAT(deleted.at(Named("c")).rekeyed, IsEmpty());
}

TEST_F(KeyGraphTest, ASelfReferencePassesItsOwnRowsOnlyIfItDeletes) {
  Add("a", "(up) REFERENCES a (id) ON DELETE CASCADE");
  Add("b", "(up) REFERENCES b (id) ON DELETE SET NULL");
  EXPECT_TRUE(Follow("a", std::nullopt, "a").at(Named("a")).passes_gap);
  EXPECT_FALSE(Follow("b", std::nullopt, "b").at(Named("b")).passes_gap);
}

TEST_F(KeyGraphTest, ListsAncestors) {
  Add("a", "(b) REFERENCES b (id) ON DELETE CASCADE");
  Add("b", "(a) REFERENCES a (id)");
  EXPECT_THAT(graph_.Ancestors(Named("a"), true), ElementsAre(Named("b")));
  EXPECT_THAT(graph_.Ancestors(Named("a"), false), ElementsAre(Named("a"), Named("b")));
}

// The table `a` is a child of `c`. Each step starts from what the one before it has stored.
TEST(ParentsFirstTest, EachTableIsLoadedOnceAcrossRestarts) {
  tsdb::Schema schema;
  schema.DefineDatabase("d", "utf8mb4");
  for (const std::string name : {"a", "b", "c", "e"})
    schema.Apply(
        {.sql = "CREATE TABLE " + name + " (id INT)", .database = "d", .server_version = 80402});
  std::optional<SnapshotProgress> stored;
  std::string order;
  while (true) {
    TableQueue queue(SnapshotRequest(), stored, schema, {}, true);
    const auto table =
        queue.Current([&queue](const tsdb::TableName& name) -> std::optional<tsdb::TableName> {
          if (name.table == "a" && queue.IsUnfinished(Named("c"))) return Named("c");
          return name.table == "b" ? std::optional(name) : std::nullopt;
        });
    if (!table) break;
    order += table->name.table + (queue.reload() != nullptr && queue.reload()->at_once ? "!" : "");
    queue.FinishCurrent();
    if (order == "c") queue.Owe(Named("b"), Reload::Extent::kRows, true);
    stored = SnapshotProgressFromJson(ToJson(queue.progress()));
  }
  EXPECT_EQ(order, "caeb!b");
}

}  // namespace
}  // namespace millrace::snapshot
