#include "server/apply/ddl/ddl_policy.h"

#include <gtest/gtest.h>

namespace millrace::apply {
namespace {

bool IsAdditiveText(std::string_view sql) {
  client::Entry entry;
  entry.sql = sql;
  entry.default_database = "d";
  return IsAdditive(PlanDdl(entry, Mapping({})));
}

TEST(DdlPolicy, TellsWhatOnlyAdds) {
  for (const char* sql :
       {"CREATE DATABASE x", "CREATE TABLE t (a INT)", "CREATE UNIQUE INDEX i ON t (a)",
        "ALTER TABLE d.t ADD a ENUM('x', 'drop'), ADD KEY (a, b), ALGORITHM = INPLACE",
        "ALTER TABLE t ADD PARTITION (PARTITION p VALUES LESS THAN (9))"}) {
    EXPECT_TRUE(IsAdditiveText(sql)) << sql;
  }
  for (const char* sql :
       {"DROP TABLE t", "DROP DATABASE d", "TRUNCATE TABLE t", "RENAME TABLE t TO u",
        "CREATE OR REPLACE TABLE t (a INT)", "ALTER TABLE t ADD a INT, DROP b",
        "ALTER TABLE t ADD a INT /*!50000 , DROP b */", "ALTER TABLE t MODIFY a TINYINT",
        "ALTER TABLE t ADD a INT PARTITION BY KEY (a)"}) {
    EXPECT_FALSE(IsAdditiveText(sql)) << sql;
  }
}

}  // namespace
}  // namespace millrace::apply
