#include "server/snapshot/live_definition.h"

#include <gtest/gtest.h>

namespace millrace::snapshot {
namespace {

TEST(PrintedText, LiteralsThatAreNotUtf8AreSpeltInHex) {
  EXPECT_EQ(PrintedAsUtf8("CREATE TABLE t (\n  `a` char(1) DEFAULT 'é',\n"
                          "  `b` binary(1) DEFAULT '\xff',\n  `c` char(1) AS (_latin1'\xe9'))"),
            "CREATE TABLE t (\n  `a` char(1) DEFAULT 'é',\n"
            "  `b` binary(1) DEFAULT  X'ff',\n  `c` char(1) AS (_latin1 X'e9'))");
}

TEST(PrintedText, OnlyDefaultsWithAQuestionMarkAreLookedUp) {
  const auto hex_of = [](const std::string& column) { return column == "gone" ? "" : "F09F9880"; };
  EXPECT_EQ(WithExactDefaults("CREATE TABLE t (\n  `a` char(1) DEFAULT 'a' COMMENT '?',\n"
                              "  `face` char(1) DEFAULT '?',\n  `gone` char(1) DEFAULT '?')",
                              hex_of),
            "CREATE TABLE t (\n  `a` char(1) DEFAULT 'a' COMMENT '?',\n"
            "  `face` char(1) DEFAULT  X'F09F9880',\n  `gone` char(1) DEFAULT '?')");
}

}  // namespace
}  // namespace millrace::snapshot
