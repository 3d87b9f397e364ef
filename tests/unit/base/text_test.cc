#include "base/text.h"

#include <gtest/gtest.h>

namespace millrace {
namespace {

using namespace std::string_literals;

TEST(Text, CaseAndBlanksAreThoseOfAscii) {
  EXPECT_EQ(ToLower("@AZ[É"), "@az[É");
  EXPECT_TRUE(EqualsIgnoringCase("Té", "té"));
  EXPECT_FALSE(EqualsIgnoringCase("É", "é"));
  EXPECT_FALSE(EqualsIgnoringCase("a", "ab"));
  EXPECT_EQ(Trim("\t a b\u00a0\r\n"), "a b\u00a0");
  EXPECT_EQ(Trim("  "), "");
  EXPECT_EQ(SplitList(", a ,, b c, ", ','), (std::vector<std::string_view>{"a", "b c"}));
  EXPECT_EQ(Join({"", "a", "a"}, ", "), ", a, a");
}

TEST(Text, HexAndNumbersAreTakenWholeOrNotAtAll) {
  EXPECT_EQ(ToHex("\0\x7f\xab"s), "007fab");
  EXPECT_EQ(FromHex("007fAB"), "\0\x7f\xab"s);
  for (const char* bad : {"0", "0g", "g0", "-1", "+1", " 1", "0x"}) EXPECT_FALSE(FromHex(bad));
  EXPECT_EQ(ParseNumber<int16_t>("-32768"), -32768);
  EXPECT_EQ(ParseNumber<double>("1.5e3"), 1500);
  EXPECT_EQ(NumberOrZero("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(NumberOrZero(""), 0U);
  for (const char* bad : {"", "65536", "-1", "1 ", " 1", "1.0", "0x1"}) {
    EXPECT_FALSE(ParseNumber<uint16_t>(bad)) << bad;
  }
}

TEST(Text, OnlyOneIsSingular) {
  EXPECT_EQ(Counted(0, "row"), "0 rows");
  EXPECT_EQ(Counted(1, "row"), "1 row");
  EXPECT_EQ(Counted(21, "row"), "21 rows");
}

TEST(Text, QuotesOnlyWhatAShellWouldRead) {
  EXPECT_EQ(ShellWord("shop.order_2"), "shop.order_2");
  EXPECT_EQ(ShellWord("a.$(b)'c"), R"('a.$(b)'\''c')");
}

}  // namespace
}  // namespace millrace
