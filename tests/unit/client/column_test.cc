#include "client/column.h"

#include <gmock/gmock.h>

#include "tests/support/expect_error.h"

namespace millrace::client {
namespace {

using ::testing::ElementsAre;
using testing::Fails;

Column Holding(std::string_view text, std::string_view type = "", int32_t sql_type = 0) {
  return {.name = "c", .mysql_type = type, .text = text, .sql_type = sql_type};
}

TEST(Column, GivesIntegersUpToTheirLimits) {
  EXPECT_EQ(Holding("-9223372036854775808").AsInt64(), INT64_MIN);
  EXPECT_EQ(Holding("18446744073709551615").AsUint64(), UINT64_MAX);
  for (const char* text : {"9223372036854775808", "1.5", "", "12a"}) {
    EXPECT_THAT([&] { Holding(text).AsInt64(); }, Fails(ErrorKind::kInvalid, "column c")) << text;
  }
  EXPECT_THROW(Holding("-1").AsUint64(), Error);
}

TEST(Column, WidensAFloatAsMySqlDoes) {
  EXPECT_EQ(Holding("0.1", "float", 7).AsDouble(), static_cast<double>(0.1F));
  EXPECT_EQ(Holding("1.0E-300", "double", 8).AsDouble(), 1e-300);
}

TEST(Column, KeepsEveryDigitOfADecimal) {
  EXPECT_EQ(Holding("-0.050").AsDecimal(), (Decimal{true, "50", 3}));
  EXPECT_EQ(Holding("0.00").AsDecimal(), (Decimal{false, "0", 2}));
  EXPECT_EQ(Holding(std::string(65, '9')).AsDecimal(), (Decimal{false, std::string(65, '9'), 0}));
  for (const char* text : {"", "-", "1.2.3", "1e5"}) EXPECT_THROW(Holding(text).AsDecimal(), Error);
}

TEST(Column, GivesBytes) {
  EXPECT_EQ(Holding("aÿ", "blob", 2004).AsBytes(), "a\xff");
  EXPECT_EQ(Holding("aÿ", "text", 2005).AsBytes(), "aÿ");
  for (const char* text : {"中", "\xc3", "\xc3z"}) {
    EXPECT_THROW(Holding(text, "blob", 2004).AsBytes(), Error);
  }
}

TEST(Column, GivesLabels) {
  EXPECT_THAT(LabelsOf(R"(enum('','it''s','a,b','x\\y\n','''','z '))"),
              ElementsAre("", "it's", "a,b", R"(x\\y\n)", "'", "z"));
  EXPECT_EQ(Holding("2", "enum('a','b')").EnumLabel(), "b");
  EXPECT_EQ(Holding("0", "enum('a','b')").EnumLabel(), "");
  EXPECT_THAT(Holding("5", "set('a','b','c')").SetLabels(), ElementsAre("a", "c"));
  EXPECT_THROW(Holding("3", "enum('a','b')").EnumLabel(), Error);
  EXPECT_THROW(Holding("4", "set('a','b')").SetLabels(), Error);
  EXPECT_THROW(Holding("1", "int").EnumLabel(), Error);
}

TEST(Column, RefusesNull) {
  const Column null{.name = "c", .mysql_type = "set('a')", .is_null = true};
  const auto says_so = Fails(ErrorKind::kInvalid, "is NULL");
  EXPECT_THAT([&] { null.AsInt64(); }, says_so);
  EXPECT_THAT([&] { null.AsDecimal(); }, says_so);
  EXPECT_THAT([&] { null.AsBytes(); }, says_so);
  EXPECT_THAT([&] { null.SetLabels(); }, says_so);
}

}  // namespace
}  // namespace millrace::client
