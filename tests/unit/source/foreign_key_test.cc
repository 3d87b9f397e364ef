#include "server/source/foreign_key.h"

#include <gtest/gtest.h>

#include "tests/support/expect_error.h"

namespace millrace::source {
namespace {

using ::testing::ElementsAre;

KeyClauses KeysIn(const std::string& sql) {
  return KeyClauses::Of({.sql = sql, .server_version = 80402}, {"shop", "child"});
}

TEST(KeyClauses, FindsAParentInTheChildsDatabaseUnlessAnotherIsNamed) {
  const KeyClauses clauses = KeysIn(
      "ALTER TABLE child ADD FOREIGN KEY (a, b) REFERENCES near (x, y), ADD c INT REFERENCES "
      "crm.far (z)");
  EXPECT_THAT(clauses.foreign_keys,
              ElementsAre(ForeignKey{{"shop", "child"}, {"shop", "near"}, {"a", "b"}, {"x", "y"}},
                          ForeignKey{{"shop", "child"}, {"crm", "far"}, {}, {"z"}}));
}

TEST(KeyClauses, OnlyCascadeAndSetNullChangeTheChild) {
  const auto key = [](const std::string& actions) {
    return KeysIn("ALTER TABLE child ADD FOREIGN KEY (a) REFERENCES p (x) " + actions)
        .foreign_keys.at(0);
  };
  const ForeignKey both = key("MATCH FULL ON UPDATE SET NULL ON DELETE CASCADE");
  EXPECT_EQ(both.on_update, ForeignKey::Action::kSetNull);
  EXPECT_EQ(both.on_delete, ForeignKey::Action::kCascade);
  EXPECT_TRUE(key("ON DELETE SET NULL").cascades());
  EXPECT_FALSE(key("ON DELETE NO ACTION ON UPDATE SET DEFAULT").cascades());
}

TEST(KeyClauses, IgnoresKeywordsInStringsAndQuotedNames) {
  const KeyClauses clauses =
      KeysIn("ALTER TABLE child ADD `unique` INT COMMENT 'REFERENCES p (x)'");
  EXPECT_TRUE(clauses.foreign_keys.empty());
  EXPECT_FALSE(clauses.adds_unique);
}

TEST(KeyClauses, RefusesAnActionThatItDoesNotKnow) {
  EXPECT_THAT([] { KeysIn("ALTER TABLE child ADD c INT REFERENCES p (x) ON DELETE ARCHIVE"); },
              testing::Fails(ErrorKind::kInvalid, ""));
}

TEST(LogsCascades, OnlyMySqlFrom96Does) {
  EXPECT_FALSE(LogsCascades(90500));
  EXPECT_TRUE(LogsCascades(90600));
  EXPECT_FALSE(LogsCascades(tsdb::kMariaDb + 110400));
}

}  // namespace
}  // namespace millrace::source
