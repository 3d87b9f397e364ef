#include "server/config/key_readers.h"
#include "server/config/properties.h"
#include "tests/support/expect_error.h"

namespace millrace::config {
namespace {

filter::FilterSettings FilterIn(const std::string& file) {
  const Properties properties = ParseProperties(file, "f");
  ValueReader reader({&properties}, "d");
  return ReadFilter(reader);
}

std::string TypedFormOf(const std::string& value) {
  return FilterIn("canal.instance.filter.regex = " + value).tables_as_typed;
}

TEST(AsTyped, KeepsTheSingleBackslashesThatAPatternNeeds) {
  EXPECT_EQ(TypedFormOf(R"(shop\.order_\d+,bar\\..*)"), R"(shop\.order_\d+,bar\..*)");
  EXPECT_EQ(TypedFormOf(R"(\u00e9\.\_a)"), R"(é\._a)");
  EXPECT_EQ(TypedFormOf("${tables},x\ntables = a\\.b"), R"(a\.b,x)");
  EXPECT_EQ(TypedFormOf(R"(${unset:a\.b})"), R"(a\.b)");
}

TEST(AsTyped, WhatJavaWritesHasOneReading) {
  for (const char* value : {R"(shop\\..*)", R"((?\!a\:)\ \#\=\t\u00e9)", R"(a\\\.b)", "a,\\\n b"})
    EXPECT_EQ(TypedFormOf(value), "") << value;
}

TEST(AsTyped, ExactNamesTakeAnEscapedDotButNoPattern) {
  for (const std::string key : {"canal.instance.filter.field", "canal.instance.filter.black.field",
                                "millrace.instance.mask", "millrace.instance.mask.future"}) {
    EXPECT_NO_THROW(FilterIn(key + R"( = shop\.t\:a)"));
    EXPECT_THAT([&] { FilterIn(key + R"( = shop\.order_\d+:a)"); },
                testing::Fails(ErrorKind::kInvalid, R"(backslash of '\d')"));
  }
}

TEST(AsTyped, TypingThatWouldMatchNothingIsRefused) {
  const std::map<std::string, std::string> causes = {{"d.t:e\u0301", "NFC"},
                                                     {"d.\u304b\u3099:a", "NFC"},
                                                     {R"("d.t:a")", "quotes"},
                                                     {"d.t:a\uff0cd.u:a", "comma"}};
  for (const char* key : {"canal.instance.filter.regex", "canal.instance.filter.black.regex",
                          "canal.instance.filter.black.field", "millrace.instance.mask"}) {
    for (const auto& [value, cause] : causes) {
      const std::string line = fmt::format("{} = {}", key, value);
      EXPECT_THAT([&] { FilterIn(line); }, testing::Fails(ErrorKind::kInvalid, cause)) << line;
    }
  }
}

}  // namespace
}  // namespace millrace::config
