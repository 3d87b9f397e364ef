#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/text.h"
#include "tsdb/schema.h"

namespace millrace::tsdb {
namespace {

using namespace std::string_view_literals;

class ColumnInputsTest : public ::testing::Test {
 protected:
  void Run(const std::string& sql, uint32_t version = 80402) {
    schema_.Apply({.sql = sql, .database = "d", .server_version = version});
    schema_ = Schema::Deserialize(schema_.Serialize());
  }

  // "g=a+b" for a generated column, and "g:a+b" for a default.
  std::string Inputs(const std::string& name = "t") const {
    const auto table = schema_.Find({"d", name});
    if (!table->inputs_known) return "not known";
    std::vector<std::string> parts;
    for (const Column& column : table->columns) {
      if (!column.is_generated && column.inputs.empty()) continue;
      parts.push_back(column.name + (column.is_generated ? "=" : ":") + Join(column.inputs, "+"));
    }
    return Join(parts, " ");
  }

  Schema schema_;
};

TEST_F(ColumnInputsTest, ExpressionsGiveTheColumnsThatTheyName) {
  Run("CREATE TABLE t (g INT AS (`É` + abs(t.A) + 'b'), a INT, b INT CHECK (b > a), abs INT, "
      "é INT, h INT GENERATED ALWAYS AS (g) STORED, i INT DEFAULT (b), j INT AS (1))");
  EXPECT_EQ(Inputs(), "g=a+é h=g i:b j=");
  Run("CREATE TABLE u LIKE t");
  EXPECT_EQ(Inputs("u"), Inputs());
}

TEST_F(ColumnInputsTest, AlterFollowsThem) {
  Run("CREATE TABLE t (a INT, b INT, g INT AS (a) STORED, i INT)");
  Run("ALTER TABLE t ADD h INT AS (c) FIRST, CHANGE b c INT, RENAME COLUMN g TO k");
  EXPECT_EQ(Inputs(), "h=c k=a");
  Run("ALTER TABLE t MODIFY k INT AS (c) STORED, ALTER i SET DEFAULT (a), ALTER h DROP DEFAULT");
  EXPECT_EQ(Inputs(), "h=c k=c i:a");
  Run("ALTER TABLE t MODIFY k INT, ALTER i SET DEFAULT 1, DROP h");
  EXPECT_EQ(Inputs(), "");
}

TEST_F(ColumnInputsTest, MariaDbRenamesThemAndNeedsNoBrackets) {
  constexpr uint32_t kVersion = kMariaDb + 101119;
  Run("CREATE TABLE t (a INT, b INT, g INT AS (a) PERSISTENT, i INT DEFAULT b, "
      "j INT DEFAULT greatest(a, b), k INT DEFAULT @a)",
      kVersion);
  EXPECT_EQ(Inputs(), "g=a i:b j:a+b");
  Run("ALTER TABLE t CHANGE a b INT, RENAME COLUMN b TO c", kVersion);
  EXPECT_EQ(Inputs(), "g=b i:c j:b+c");
}

// What the first release stored for CREATE TABLE d.t (a INT, g INT AS (a)).
constexpr std::string_view kHead = "\1\0\0\1\1d\0\0\0"sv;
constexpr std::string_view kTable =
    "\1t\0\0\0\0\2"
    "\1a\3\3INT\0\0\0\0\0\0\0"
    "\1g\3\3INT\0\0\0\0\0\0\0"sv;

TEST_F(ColumnInputsTest, ACheckpointWithoutThemLeavesThemUnknown) {
  const std::string stored = std::string(kHead) + '\1' + std::string(kTable);
  schema_ = Schema::Deserialize(stored);
  EXPECT_EQ(schema_.Serialize(), stored);
  Run("ALTER TABLE t ADD h INT AS (a)");
  EXPECT_EQ(Inputs(), "not known");
  schema_.DefineTable({"d", "t"}, {.sql = "CREATE TABLE t (a INT, g INT AS (a))"});
  EXPECT_EQ(Inputs(), "g=a");
}

TEST_F(ColumnInputsTest, TheyAreStoredAsASecondTableThatTheFirstReleaseSkips) {
  Run("CREATE TABLE t (a INT, g INT AS (a))");
  constexpr std::string_view kAnnex = "\1t\7\1\1g\1\1\1a\0\0\0\0"sv;
  EXPECT_EQ(schema_.Serialize(),
            std::string(kHead) + '\2' + std::string(kTable) + std::string(kAnnex));
}

}  // namespace
}  // namespace millrace::tsdb
