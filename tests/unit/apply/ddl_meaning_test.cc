#include <gtest/gtest.h>

#include "server/apply/ddl/ddl_collations.h"
#include "server/apply/ddl/ddl_dialect.h"
#include "server/apply/ddl/ddl_literals.h"

namespace millrace::apply {
namespace {

using Rewrites = std::vector<std::pair<const char*, const char*>>;

// Its tokens with one blank between them.
std::string Spaced(const std::string& sql) {
  const tsdb::Statement statement{sql};
  std::vector<std::string> tokens;
  for (const Piece& piece : PiecesOf(statement)) tokens.emplace_back(piece.spelling);
  return Join(tokens, " ");
}

// An expected text that is null stands for no change.
void ExpectRewrites(const Rewrites& cases, uint32_t version,
                    const std::function<void(DdlEdits&, const tsdb::Statement&)>& edit) {
  for (const auto& [sql, expected] : cases) {
    const tsdb::Statement statement{.sql = sql, .database = "d", .server_version = version};
    DdlEdits edits(statement);
    edit(edits, statement);
    EXPECT_EQ(Spaced(edits.Text()), Spaced(expected != nullptr ? expected : sql));
  }
}

TEST(NameCollations, LeavesNoDefaultToTheTarget) {
  const SourceCollations source{
      [](const tsdb::Charset& charset) { return Collation{&charset, "usual"}; },
      [] { return Collation{tsdb::FindCharset("koi8r"), "inherited"}; }, true};
  ExpectRewrites(
      {{"CREATE TABLE t (a TEXT) COMMENT 'x'",
        "CREATE TABLE t (a TEXT) CHARACTER SET koi8r COLLATE `inherited` COMMENT 'x'"},
       {"CREATE TABLE t (a TEXT CHARSET ucs2 NOT NULL) DEFAULT CHARSET='gbk'",
        "CREATE TABLE t (a TEXT CHARSET ucs2 COLLATE `usual` NOT NULL) DEFAULT CHARSET='gbk' "
        "COLLATE `usual`"},
       {"CREATE TABLE t (a TEXT) COLLATE uca1400_ai_ci",
        "CREATE TABLE t (a TEXT) CHARACTER SET koi8r COLLATE uca1400_ai_ci"},
       {"ALTER TABLE t CONVERT TO CHARSET DEFAULT",
        "ALTER TABLE t CONVERT TO CHARSET koi8r COLLATE `inherited`"},
       {"ALTER TABLE t ADD COLUMN a NCHAR VARYING(3) FIRST",
        "ALTER TABLE t ADD COLUMN a NCHAR VARYING(3) COLLATE `usual` FIRST"},
       {"CREATE DATABASE d;", "CREATE DATABASE d CHARACTER SET koi8r COLLATE `inherited`;"},
       {"ALTER DATABASE CHARSET gbk", "ALTER DATABASE CHARSET gbk COLLATE `usual`"},
       {"CREATE TABLE t (LIKE u)", nullptr},
       {"CREATE TABLE t (a TEXT BINARY CHARSET gbk) COLLATE gbk_bin", nullptr},
       {"ALTER TABLE t CHARSET gbk, COLLATE gbk_bin", nullptr},
       {"ALTER TABLE t CHANGE charset ascii TEXT, CHANGE a nchar INT, ADD b INT AFTER charset",
        nullptr},
       {"ALTER TABLE t ADD a TEXT AS (CAST(b AS CHAR CHARSET gbk))", nullptr}},
      0, [&](DdlEdits& edits, const tsdb::Statement& statement) {
        NameCollations(edits, tsdb::Summarize(statement).kind, source);
      });
}

TEST(EditForAnyVersion, LeavesOutWhatAnOldServerIgnored) {
  ExpectRewrites(
      {{"CREATE TABLE t (CHECK (a), CHECK (a), a INT CHECK (a > (1)), CONSTRAINT c CHECK (a))",
        "CREATE TABLE t (a INT)"},
       {"ALTER TABLE t ADD CHECK (a), ADD (CHECK (b), b INT)",
        "ALTER TABLE t ALGORITHM = DEFAULT, ADD (b INT)"},
       {"ALTER TABLE t ADD a INT REFERENCES d.p (a) MATCH FULL ON DELETE SET NULL ON UPDATE "
        "CASCADE FIRST",
        "ALTER TABLE t ADD a INT FIRST"},
       {"CREATE INDEX i ON t (a DESC, rank(3)) LOCK NONE",
        "CREATE INDEX i ON t (a, `rank`(3)) LOCK DEFAULT"},
       {"ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES p (a), ORDER BY a DESC", nullptr}},
      50720, EditForAnyVersion);
}

TEST(EditForAnyVersion, KeepsWhatItsServerObeyed) {
  const Rewrites kept = {
      {"CREATE TABLE t (a INT CHECK (a) REFERENCES p (a), KEY (a DESC))", nullptr}};
  for (const uint32_t version : {0U, 90600U, tsdb::kMariaDb + 101100})
    ExpectRewrites(kept, version, EditForAnyVersion);
}

TEST(SqlModeFor, RoundsFractionsAsTheSourceDid) {
  constexpr uint32_t kMySql = 80400;
  constexpr uint32_t kMariaDb = tsdb::kMariaDb + 101100;
  constexpr uint64_t kTruncates = uint64_t{1} << 32;
  constexpr uint64_t kRounds = uint64_t{1} << 34;
  constexpr uint64_t kNoAutoCreateUser = 1 << 28;
  EXPECT_EQ(SqlModeFor({.sql_mode = kNoAutoCreateUser, .server_version = 50720}, kMySql), 0);
  EXPECT_EQ(SqlModeFor({.sql_mode = kTruncates, .server_version = kMySql}, kMySql), kTruncates);
  EXPECT_EQ(SqlModeFor({.server_version = kMySql}, kMariaDb), kRounds);
  EXPECT_EQ(SqlModeFor({.server_version = kMariaDb}, kMySql), kTruncates);
  EXPECT_EQ(MissingSqlMode({.sql_mode = 1 << 9, .server_version = kMariaDb}, kMySql), "ORACLE");
}

TEST(ShiftLocalTimes, ShiftsOnlyInstants) {
  ExpectRewrites(
      {{"ALTER TABLE t ADD a TIMESTAMP DEFAULT '2020-07-01' COMMENT '2020-07-01'",
        "ALTER TABLE t ADD a TIMESTAMP DEFAULT '2020-06-30 23:00:00' COMMENT '2020-07-01'"},
       {"ALTER TABLE t ALTER COLUMN instant SET DEFAULT DATE '2020-07-01'",
        "ALTER TABLE t ALTER COLUMN instant SET DEFAULT '2020-06-30 23:00:00'"},
       {"ALTER TABLE t ADD a DATETIME DEFAULT '2020-07-01', ALTER b SET DEFAULT '2020-07-01'",
        nullptr}},
      0, [](DdlEdits& edits, const tsdb::Statement&) {
        ShiftLocalTimes(edits, "2020-07-01=2020-06-30 23:00:00",
                        [](const std::string& column) { return column == "instant"; });
      });
}

TEST(WithLiteralBytes, KeepsNamesLabelsAndCommentsAsText) {
  EXPECT_EQ(Spaced(WithLiteralBytes(
                {}, "ALTER TABLE \xe9 ADD a ENUM('\xe9') DEFAULT '\xe9' COMMENT '\xe9'", "latin1",
                "latin1")),
            Spaced("ALTER TABLE é ADD a ENUM('é') DEFAULT _latin1 X'e9' COMMENT 'é'"));
}

}  // namespace
}  // namespace millrace::apply
