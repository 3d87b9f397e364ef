#include <gtest/gtest.h>

#include "base/sql_text.h"

namespace millrace {
namespace {

TEST(Quoting, ANameCannotEndItsQuotes) { EXPECT_EQ(QuoteName("a`.`b\\"), "`a``.``b\\`"); }

TEST(Quoting, TextCannotEndItsQuotes) {
  EXPECT_EQ(QuoteText(""), "''");
  EXPECT_EQ(QuoteText(R"(\' OR "é" \)"), R"('\\'' OR "é" \\')");
}

TEST(Quoting, TextHoldsNoRawNulOrLineEnd) {
  EXPECT_EQ(QuoteText({"\0\r\n\x1a", 4}), R"('\0\r\n\Z')");
}

}  // namespace
}  // namespace millrace
