// tests/e2e/test_schema_judge.py has MySQL judge valid DDL; here is what a server cannot show.

#include "tsdb/schema.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "base/text.h"
#include "tests/support/expect_error.h"
#include "tsdb/sql_mode.h"
#include "tsdb/table_text.h"

namespace millrace::tsdb {
namespace {

using millrace::testing::Fails;
using ::testing::HasSubstr;
using ::testing::Not;

class SchemaTest : public ::testing::Test {
 protected:
  SchemaTest() { schema_.DefineDatabase("d", "latin1"); }

  void Run(const std::string& sql, Statement settings = {}) {
    settings.sql = sql;
    settings.database = "d";
    settings.server_charset = "gbk";
    schema_.Apply(settings);
  }

  // Column names, those of the primary key with a star.
  std::string Shape(const std::string& name, const std::string& database = "d") const {
    const auto table = schema_.Find({database, name});
    if (table == nullptr) return "absent";
    if (!table->known()) return "unknown";
    std::vector<std::string> names;
    for (const Column& column : table->columns) {
      names.push_back(column.name + (column.in_primary_key ? "*" : ""));
    }
    return Join(names, " ");
  }

  Column First(const std::string& name, const std::string& database = "d") const {
    return schema_.Find({database, name})->columns.at(0);
  }

  Schema schema_;
};

TEST_F(SchemaTest, APrintedTableKeepsItsBinaryColumns) {
  Run("CREATE TABLE t (a TEXT CHARSET binary, b ENUM('blob') CHARSET binary, c CHAR(2) BYTE, d "
      "BLOB, e VARBINARY(3), f TEXT)");
  const auto table = schema_.Find({"d", "t"});
  ASSERT_TRUE(table->known());
  schema_.DefineTable({"d", "copy"}, {.sql = CreateTableText(*table)});
  EXPECT_EQ(FirstDifference(*table, *schema_.Find({"d", "copy"})), std::nullopt);
}

TEST_F(SchemaTest, AlterEvaluatesClausesInMySqlsOrder) {
  Run("CREATE TABLE t (a INT PRIMARY KEY, b INT, c INT UNIQUE)");
  const auto before = schema_.Find({"d", "t"});
  Run("ALTER TABLE t ADD x INT AFTER z, CHANGE B z INT, DROP c, ADD c INT FIRST");
  EXPECT_EQ(Shape("t"), "c a* z x");
  Run("ALTER TABLE t RENAME COLUMN a TO z, RENAME COLUMN z TO a");
  EXPECT_EQ(Shape("t"), "c z* a x");
  EXPECT_EQ(before->columns.size(), 3);
}

TEST_F(SchemaTest, AGeneratedKeyStaysFirstInAPlainInnoDbTable) {
  const auto shape = [&](const std::string& options) {
    Run("CREATE TABLE t (my_row_id BIGINT UNSIGNED AUTO_INCREMENT INVISIBLE KEY, a INT) " +
        options);
    Run("ALTER TABLE t ADD n INT FIRST");
    return Shape("t");
  };
  EXPECT_EQ(shape("ENGINE=InnoDB"), "my_row_id* n a");
  EXPECT_EQ(shape("START TRANSACTION"), "my_row_id* n a");
  EXPECT_EQ(shape("ENGINE=MyISAM"), "n my_row_id* a");
  EXPECT_EQ(shape("ENGINE=InnoDB PARTITION BY KEY ()"), "n my_row_id* a");
  EXPECT_EQ(shape(""), "unknown");
}

TEST_F(SchemaTest, SizesOfTextFollowTheServersVersion) {
  const auto type = [&](uint32_t version, const std::string& column, const std::string& clause) {
    Run("CREATE TABLE t (a " + column + ") CHARSET gbk", {.server_version = version});
    Run("ALTER TABLE t " + clause, {.server_version = version});
    return First("t").type;
  };
  const std::string convert = "CONVERT TO CHARSET utf8mb4";
  EXPECT_EQ(type(50720, "TEXT(0)", "FORCE"), ColumnType::kBlob);
  EXPECT_EQ(type(80033, "TEXT(0)", "FORCE"), ColumnType::kTinyBlob);
  EXPECT_EQ(type(50720, "VARCHAR(17000)", convert), ColumnType::kMediumBlob);
  EXPECT_EQ(type(80033, "VARCHAR(17000)", convert), ColumnType::kBlob);
  EXPECT_EQ(type(80033, "VARCHAR(17000) CHARSET latin1", convert), ColumnType::kMediumBlob);
  EXPECT_EQ(type(50720, "LONGTEXT", "MODIFY a TEXT, " + convert), ColumnType::kBlob);
  EXPECT_EQ(type(80033, "LONGTEXT", "MODIFY a TEXT, " + convert), ColumnType::kLongBlob);
}

TEST_F(SchemaTest, WhatIsNotUnderstoodOrDoesNotFitMakesOnlyItsTableUnknown) {
  Run("CREATE TABLE other (a INT)");
  for (const char* sql :
       {"ALTER TABLE t ADD c INT SPARKLY", "ALTER TABLE t ADD c UUID", "ALTER TABLE t ADD c INET4",
        "ALTER TABLE t ADD c INET6", "ALTER TABLE t SHUFFLE",
        "ALTER TABLE t ADD COLUMN IF NOT EXISTS c INT", "ALTER TABLE t DROP COLUMN IF EXISTS a",
        "ALTER TABLE t DROP c", "ALTER TABLE t MODIFY c INT", "ALTER TABLE t ADD c INT AFTER x",
        "ALTER TABLE t ADD A INT", "ALTER TABLE t DROP a, DROP b",
        "ALTER TABLE t ADD PRIMARY KEY (b)", "ALTER TABLE t ALTER c DROP DEFAULT",
        "ALTER TABLE t CHARSET klingon", "ALTER TABLE t CONVERT TO CHARSET DEFAULT",
        "CREATE TABLE t LIKE absent", "CREATE TABLE t (a INT) WITH SYSTEM VERSIONING",
        "CREATE TABLE t SELECT 1"}) {
    Run("CREATE TABLE t (a INT KEY, b INT)");
    ASSERT_EQ(Shape("t"), "a* b");
    Run(sql);
    EXPECT_EQ(Shape("t"), "unknown") << sql;
    EXPECT_EQ(Shape("other"), "a") << sql;
  }
}

TEST_F(SchemaTest, UnknownLastsUntilAPlainCreate) {
  Run("ALTER TABLE t ADD a INT");
  Run("ALTER TABLE t ADD b INT, RENAME u");
  Run("RENAME TABLE u TO v");
  Run("CREATE TABLE IF NOT EXISTS v (c INT)");
  Run("CREATE TABLE w LIKE v");
  EXPECT_EQ(Shape("t") + Shape("u"), "absentabsent");
  EXPECT_THAT(schema_.Find({"d", "v"})->unknown_reason, HasSubstr("no table d.t"));
  EXPECT_EQ(Shape("w"), "unknown");
  Run("CREATE TABLE v (c INT)");
  EXPECT_EQ(Shape("v"), "c");
}

TEST_F(SchemaTest, AnUnrecognisedStatementMakesUnknownWhatItNames) {
  schema_.MarkComplete();
  for (const std::string name : {"t", "u", "e.t", "e.u", "f.t"})
    Run("CREATE TABLE " + name + " (a INT)");
  Run("SWAP `T` WITH e.x");
  EXPECT_EQ(Shape("t") + Shape("t", "e"), "unknownunknown");
  EXPECT_EQ(Shape("u") + Shape("u", "e") + Shape("t", "f"), "aaa");
  Run("CREATE TABLE IF NOT EXISTS e.x (a INT)");
  EXPECT_EQ(Shape("x", "e"), "unknown");
  Run("RENAME DATABASE e TO g");
  EXPECT_EQ(Shape("u", "e"), "unknown");
  EXPECT_EQ(Shape("t", "f"), "a");
}

TEST_F(SchemaTest, OnlyAnUnreadRenameOfATableMayHaveMadeAnother) {
  schema_.MarkComplete();
  Run("ALTER TABLE t FROB, RENAME COLUMN a TO b");
  Run("CREATE TABLE IF NOT EXISTS u (a INT)");
  Run("ALTER TABLE t FROB, RENAME v");
  Run("CREATE TABLE IF NOT EXISTS v (a INT)");
  EXPECT_EQ(Shape("u"), "a");
  EXPECT_EQ(Shape("v"), "unknown");
}

TEST_F(SchemaTest, AStatementThatCannotBeSplitLeavesNothingKnown) {
  schema_.MarkComplete();
  Run("CREATE TABLE t (a INT)");
  Run("SWAP 'everything");
  Run("CREATE TABLE IF NOT EXISTS u (a INT)");
  Run("CREATE TABLE v (a TEXT)");
  for (const char* name : {"t", "u", "v"}) EXPECT_EQ(Shape(name), "unknown") << name;
}

TEST_F(SchemaTest, AReasonHoldsNoLiteral) {
  Run("CREATE TABLE t (a INT) CONNECTION 'x' 'hunter2'");
  EXPECT_EQ(Shape("t"), "unknown");
  EXPECT_THAT(schema_.Serialize(), Not(HasSubstr("hunter2")));
}

TEST_F(SchemaTest, IfNotExistsIsBelievedOnlyWithProof) {
  Run("CREATE TABLE IF NOT EXISTS hidden (a INT)");
  EXPECT_EQ(Shape("hidden"), "unknown");
  Run("CREATE TABLE IF NOT EXISTS made (a INT)", {.has_xid = true});
  EXPECT_EQ(Shape("made"), "a");

  Run("CREATE DATABASE IF NOT EXISTS maybe CHARSET utf8");
  Run("CREATE TABLE maybe.t (a TEXT)");
  EXPECT_EQ(Shape("t", "maybe"), "unknown");
  Run("CREATE DATABASE fresh");
  Run("CREATE TABLE IF NOT EXISTS fresh.t (a TEXT)");
  EXPECT_EQ(First("t", "fresh").charset, "gbk");

  schema_.MarkComplete();
  Run("CREATE TABLE IF NOT EXISTS t (a INT)");
  Run("CREATE TABLE IF NOT EXISTS t (b INT)");
  EXPECT_EQ(Shape("t"), "a");
}

TEST_F(SchemaTest, ARenameThatWasNotReadMayHaveTakenAnyName) {
  schema_.MarkComplete();
  Run("CREATE TABLE t (a INT)");
  Run("ALTER TABLE t SHUFFLE, RENAME u");
  Run("CREATE TABLE IF NOT EXISTS u (b INT)");
  EXPECT_EQ(Shape("u"), "unknown");
}

TEST_F(SchemaTest, AViewHoldsItsNameAgainstIfNotExists) {
  schema_.DefineView({"d", "v"});
  schema_.MarkComplete();
  Run("RENAME TABLE v TO w");
  Run("CREATE TABLE IF NOT EXISTS w (ghost INT)");
  EXPECT_EQ(Shape("w"), "absent");
  Run("DROP VIEW w");
  Run("CREATE TABLE IF NOT EXISTS w (a INT)");
  Run("DROP VIEW IF EXISTS w");
  EXPECT_EQ(Shape("w"), "a");
}

TEST_F(SchemaTest, AStatementThatFailedMayHaveLeftItsTables) {
  Run("CREATE TABLE t (a INT)");
  Run("DROP TABLE t, missing", {.failed = true});
  EXPECT_EQ(Shape("t"), "unknown");
  EXPECT_EQ(Shape("missing"), "absent");
}

TEST_F(SchemaTest, InspectingPartitionsChangesNothing) {
  Run("CREATE TABLE shadowed (a INT)");
  for (const std::string verb : {"ANALYZE", "OPTIMIZE", "REPAIR"}) {
    Run("ALTER TABLE t " + verb + " PARTITION p0");
    Run("ALTER TABLE shadowed " + verb + " PARTITION p0", {.thread_specific = true});
    EXPECT_EQ(Shape("t"), "absent") << verb;
    EXPECT_EQ(Shape("shadowed"), "a") << verb;
  }
  Run("ALTER TABLE t DROP PARTITION p0");
  EXPECT_EQ(Shape("t"), "unknown");
}

TEST_F(SchemaTest, SessionSettingsShapeTheMeaning) {
  Run(R"(CREATE TABLE t ("a" REAL COMMENT '\', b TIMESTAMP))",
      {.sql_mode = sql_mode::kAnsiQuotes | sql_mode::kRealAsFloat | sql_mode::kNoBackslashEscapes});
  EXPECT_EQ(Shape("t"), "a b");
  EXPECT_EQ(First("t").type, ColumnType::kFloat);
  Run("CREATE TABLE u (a TIMESTAMP)", {.sql_mode = sql_mode::kMaxDb});
  EXPECT_EQ(First("u").type, ColumnType::kDateTime);

  const std::string sql = "CREATE TABLE v (a INT /*!80000 , b INT /* c */ */ /*! , d INT */)";
  Run(sql, {.server_version = 50720});
  EXPECT_EQ(Shape("v"), "a d");
  Run(sql, {.server_version = 80033});
  EXPECT_EQ(Shape("v"), "a b d");
  Run("CREATE TABLE w (a INT /*!080400 , b INT */ /*!100000 , c INT */)",
      {.server_version = 90600});
  EXPECT_EQ(Shape("w"), "a b");
}

TEST_F(SchemaTest, TableNamesFoldOnlyIfTheSourceFoldsThem) {
  Run("CREATE TABLE Été (a INT)");
  EXPECT_EQ(Shape("été"), "absent");
  schema_ = Schema(true);
  Run("CREATE TABLE Été (a INT)");
  Run("ALTER TABLE D.ÉTÉ ADD b INT");
  EXPECT_EQ(Shape("éTé"), "a b");
  EXPECT_EQ(schema_.Tables().at(0)->name.ToString(), "d.été");
}

TEST_F(SchemaTest, DefineTableUsesTheGivenName) {
  schema_.DefineTable({"e", "t"}, {.sql = "CREATE TABLE `x` (`a` text) DEFAULT CHARSET=utf8"});
  EXPECT_EQ(First("t", "e").charset, "utf8mb3");
  schema_.DefineTable({"e", "t"}, {.sql = "DROP TABLE t"});
  EXPECT_EQ(Shape("t", "e"), "unknown");
}

TEST_F(SchemaTest, DeepNestingNeedsNoStack) {
  constexpr size_t kDepth = 200'000;
  Run("CREATE TABLE t (a INT AS " + std::string(kDepth, '(') + "1" + std::string(kDepth, ')') +
      ")");
  EXPECT_EQ(Shape("t"), "a");
}

TEST_F(SchemaTest, MoreColumnsThanMySqlAllowsAreRefused) {
  std::string columns = "c0 INT";
  for (int i = 1; i < 4096; ++i) columns += fmt::format(", c{} INT", i);
  Run("CREATE TABLE t (" + columns + ")");
  Run("CREATE TABLE u (" + columns + ", extra INT)");
  EXPECT_EQ(schema_.Find({"d", "t"})->columns.size(), 4096);
  EXPECT_THAT(schema_.Find({"d", "u"})->unknown_reason, HasSubstr("more than 4096"));
}

TEST_F(SchemaTest, AStrayWordIsNeverPassedOver) {
  const std::vector<std::string_view> words = SplitList(
      "ALTER TABLE t ADD c VARCHAR ( 5 ) CHARSET gbk NOT NULL DEFAULT 'x' AFTER a , DROP COLUMN b "
      ", "
      "ADD PRIMARY KEY i ( a DESC ) COMMENT 'k' , ENGINE = InnoDB",
      ' ');
  for (size_t place = 0; place <= words.size(); ++place) {
    std::vector<std::string> changed(words.begin(), words.end());
    changed.insert(changed.begin() + static_cast<ptrdiff_t>(place), "stray");
    Run("CREATE TABLE t (a INT, b INT) CHARSET latin1");
    Run(Join(changed, " "));
    // Before "t" it is taken for the table's name.
    EXPECT_EQ(Shape(place == 2 ? "stray" : "t"), "unknown") << Join(changed, " ");
  }
}

TEST_F(SchemaTest, EqualSchemasGiveEqualBytes) {
  Run("CREATE TABLE a (x DECIMAL(9,2) UNSIGNED KEY)");
  Run("CREATE TABLE b (y TEXT)");
  const Schema first = schema_;
  Run("DROP TABLE a");
  EXPECT_NE(schema_.Serialize(), first.Serialize());
  Run("CREATE TABLE c (x DECIMAL(9,2) UNSIGNED, PRIMARY KEY (x))");
  Run("RENAME TABLE c TO a");
  EXPECT_EQ(schema_.Serialize(), first.Serialize());
  EXPECT_EQ(*Schema::Deserialize(first.Serialize()).Find({"d", "a"}), *first.Find({"d", "a"}));
}

TEST_F(SchemaTest, DamagedBytesAreRefused) {
  Run("CREATE TABLE a (x TEXT)");
  const std::string bytes = schema_.Serialize();
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT([&] { Schema::Deserialize(bytes.substr(0, size)); },
                Fails(ErrorKind::kCorrupt, ""));
  }
  EXPECT_THAT([&] { Schema::Deserialize(bytes + "x"); }, Fails(ErrorKind::kCorrupt, "too many"));
  EXPECT_THAT([&] { Schema::Deserialize("\x02" + bytes.substr(1)); },
              Fails(ErrorKind::kCorrupt, "format 2"));
}

TEST_F(SchemaTest, GarbledStatementsLeaveASchemaThatCanBeStored) {
  const std::vector<std::string> samples = {
      "CREATE TABLE t (a INT KEY, é ENUM('x','y') /*!50100 , c TEXT(9) */) CHARSET utf8",
      "ALTER TABLE t CHANGE é `b` CHAR(2) FIRST, CONVERT TO CHARSET gbk", "CREATE TABLE u LIKE t",
      "RENAME TABLE t TO d.v, u TO t", "UPDATE t, u SET t.a = \"1\" -- x"};
  std::mt19937 random(7);
  for (int round = 0; round < 3000; ++round) {
    std::string sql = samples[random() % samples.size()];
    for (auto edits = random() % 3; edits > 0; --edits) {
      sql[random() % sql.size()] =
          random() % 2 == 0 ? sql[random() % sql.size()] : static_cast<char>(random());
    }
    if (round % 50 == 0) schema_ = Schema(round % 100 == 0);
    const std::string before = schema_.Serialize();
    Run(sql);
    const std::string after = schema_.Serialize();
    ASSERT_EQ(Schema::Deserialize(after).Serialize(), after) << sql;
    ASSERT_TRUE(Summarize({.sql = sql, .database = "d"}).shapes_schema() || after == before) << sql;
  }
}

std::string CanalClass(StatementKind kind) {
  using enum StatementKind;
  const std::map<StatementKind, std::string> classes = {
      {kCreateTable, "CREATE"},     {kAlterTable, "ALTER"},     {kDropTable, "ERASE"},
      {kTruncateTable, "TRUNCATE"}, {kRenameTable, "RENAME"},   {kCreateIndex, "CINDEX"},
      {kDropIndex, "DINDEX"},       {kCreateDatabase, "QUERY"}, {kDropDatabase, "QUERY"}};
  return classes.at(kind);
}

void ExpectCanalsColumns(const Table& table, const nlohmann::json& row) {
  for (const auto& image : row) {
    for (const auto& expected : image) {
      const Column& column = table.columns.at(expected.at("index"));
      EXPECT_EQ(column.name, expected.at("name").get<std::string>());
      EXPECT_EQ(column.type_text, expected.at("mysqlType").get<std::string>());
      EXPECT_EQ(column.in_primary_key, expected.at("isKey"));
    }
  }
}

TEST(Golden, ClassesNamesKeysAndTypeTextsAreCanals) {
  for (const char* scenario : {"types", "ddl", "dml"}) {
    std::ifstream file(
        fmt::format("{}/canal-golden/{}.entries.jsonl", MILLRACE_TEST_DATA, scenario));
    Schema schema;
    schema.MarkComplete();
    size_t rows = 0;
    for (std::string line; std::getline(file, line);) {
      const auto entry = nlohmann::json::parse(line);
      const auto& change = entry.at("storeValue");
      const TableName name{entry.at("header").value("schemaName", ""),
                           entry.at("header").value("tableName", "")};
      if (change.value("isDdl", false)) {
        const Statement statement{.sql = change.at("sql"),
                                  .database = change.value("ddlSchemaName", ""),
                                  .server_version = 80033,
                                  .server_charset = "utf8mb3"};
        const StatementSummary summary = Summarize(statement);
        EXPECT_EQ(CanalClass(summary.kind), change.at("eventType").get<std::string>())
            << statement.sql;
        EXPECT_EQ(summary.tables.empty() ? TableName{summary.database} : summary.tables[0], name);
        schema.Apply(statement);
      }
      for (const auto& row : change.value("rowDatas", nlohmann::json::array())) {
        ASSERT_NE(schema.Find(name), nullptr) << name.ToString();
        ExpectCanalsColumns(*schema.Find(name), row);
        ++rows;
      }
    }
    EXPECT_GT(rows, 20) << scenario;
  }
}

}  // namespace
}  // namespace millrace::tsdb
