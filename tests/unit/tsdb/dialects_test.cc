// What forks and settings of the server do to DDL.

#include <gtest/gtest.h>

#include "tsdb/schema.h"
#include "tsdb/sql_mode.h"
#include "tsdb/table_text.h"

namespace millrace::tsdb {
namespace {

constexpr uint32_t kMariaDb11 = kMariaDb + 110809;

Table Created(const std::string& sql, Statement settings) {
  Schema schema;
  schema.DefineDatabase("d", "latin1");
  settings.sql = sql;
  settings.database = "d";
  schema.Apply(settings);
  return *Schema::Deserialize(schema.Serialize()).Find({"d", "t"});
}

TEST(Dialects, PerconasDictionariesShapeNothing) {
  const Table table = Created(
      "CREATE TABLE t (b BLOB /*!50633 COLUMN_FORMAT COMPRESSED WITH COMPRESSION_DICTIONARY `n` */ "
      "NOT NULL, c INT)",
      {.server_version = 80036});
  EXPECT_EQ(table.columns.size(), 2);
  for (const char* sql : {"CREATE COMPRESSION_DICTIONARY IF NOT EXISTS t ('one' 'two')",
                          "DROP COMPRESSION_DICTIONARY IF EXISTS t"}) {
    EXPECT_EQ(Summarize({.sql = sql, .database = "d"}).kind, StatementKind::kHarmless) << sql;
  }
}

TEST(Dialects, AColumnMayBeCalledVector) {
  for (const std::string type : {"INT", "VARCHAR(3)", "ENUM('a')", "VECTOR(2)"}) {
    const Table table = Created("CREATE TABLE t (a INT, vector " + type + ", VECTOR i (a))", {});
    EXPECT_EQ(table.columns.size(), 2) << type;
  }
}

TEST(Dialects, MariaDbsVectorSurvivesBeingPrinted) {
  const Table table = Created("CREATE TABLE t (v VECTOR(3))", {.server_version = kMariaDb11});
  EXPECT_EQ(table.columns.at(0).length, 12);
  EXPECT_EQ(CreateTableText(table),
            "CREATE TABLE `t` (\n  `v` VECTOR(3)\n) DEFAULT CHARSET=latin1");
}

TEST(Dialects, OnlyMariaDbsUtf8MayBeUtf8mb4) {
  const auto differs = [](const std::string& logged, const std::string& live, uint32_t version) {
    const auto table = [version](const std::string& charset) {
      return Created("CREATE TABLE t (v TEXT) CHARSET " + charset, {.server_version = version});
    };
    return FirstDifference(table(logged), table(live)).has_value();
  };
  EXPECT_FALSE(differs("utf8", "utf8mb4", kMariaDb11));
  EXPECT_FALSE(differs("utf8", "utf8mb3", kMariaDb11));
  EXPECT_FALSE(differs("utf8 COLLATE utf8mb3_bin", "utf8mb3", kMariaDb11));
  EXPECT_TRUE(differs("utf8", "latin1", kMariaDb11));
  EXPECT_TRUE(differs("utf8mb3", "utf8mb4", kMariaDb11));
  EXPECT_TRUE(differs("utf8", "utf8mb4", kMariaDb + 100529));
  EXPECT_TRUE(differs("utf8", "utf8mb4", 80402));
}

TEST(Dialects, AnsiModeHidesTheCharsetOnlyInWhatTheServerMayHavePrinted) {
  const auto known = [](const std::string& columns, Statement settings) {
    settings.sql_mode = sql_mode::kAnsi | sql_mode::kAnsiQuotes;
    return Created("CREATE TABLE \"t\" (\n  " + columns, settings).known();
  };
  EXPECT_FALSE(known("\"v\" text\n)", {.server_version = 50720}));
  EXPECT_TRUE(known("\"v\" TEXT\n)", {.server_version = 50720}));
  EXPECT_TRUE(known("id int primary key,\n  v text\n)", {.server_version = 50720}));

  const Statement atomic{.server_version = 80402, .has_xid = true};
  EXPECT_TRUE(known("\"v\" text\n)", atomic));
  EXPECT_FALSE(known("\"v\" text\n) START TRANSACTION", atomic));
  EXPECT_FALSE(known("\"my_row_id\" bigint unsigned,\n  \"v\" text\n)", atomic));
}

}  // namespace
}  // namespace millrace::tsdb
