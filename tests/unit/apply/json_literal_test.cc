#include "server/apply/rows/json_literal.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace millrace::apply {
namespace {

std::string SqlOfJson(std::string_view json) {
  return JsonLiteral(
      json, [](std::string_view text) { return "<" + std::string(text) + ">"; }, false);
}

TEST(JsonLiteral, APlainDocumentIsCastWhole) {
  EXPECT_EQ(SqlOfJson(R"({"a": [1.5, "\\udc00n1"]})"),
            R"(CAST(<{"a": [1.5, "\\udc00n1"]}> AS JSON))");
  EXPECT_EQ(SqlOfJson(""), "CAST(<null> AS JSON)");
}

TEST(JsonLiteral, TypedValuesAndLongDoublesAreBuilt) {
  EXPECT_EQ(SqlOfJson(R"({"k": ["\udc00n1.10", 1.0E300, "]"]})"),
            R"(CAST(JSON_OBJECT(JSON_UNQUOTE(<"k">),JSON_ARRAY(CAST(<1.10> AS DECIMAL(65, 2)),)"
            R"(1.0E300,CAST(<"]"> AS JSON))) AS JSON))");
}

TEST(JsonLiteral, ALongTimeIsAlsoGivenAsOlderServersNeedIt) {
  EXPECT_EQ(SqlOfJson(R"("\udc00t31:00:00")"), "CAST(CAST(<31:00:00> AS TIME(6)) AS JSON)");
  EXPECT_THAT(SqlOfJson(R"("\udc00t-630:59:59")"),
              testing::HasSubstr("<-630:59:59>, <-838:59:59>"));
}

TEST(JsonLiteral, BytesAreWrittenByTheirType) {
  EXPECT_EQ(SqlOfJson(R"("\udc00bbase64:type16:AP8=")"), "CAST(x'00ff' AS JSON)");
  EXPECT_EQ(SqlOfJson(R"("\udc00bbase64:type15:YWJj\nZA==")"), "CAST(_binary x'61626364' AS JSON)");
}

TEST(JsonLiteral, ALongDocumentIsCastWholeAndPatched) {
  std::string ones;
  for (int i = 0; i < 9000; ++i) ones += "1,";
  EXPECT_EQ(SqlOfJson("[" + ones + R"({"a": 1, "b c": [true, 1.0E300]}])"),
            "JSON_REPLACE(CAST(<[" + ones +
                R"({"a":1,"b c":[true,0]}]> AS JSON),<$[9000]."b c"[1]>,1.0E300))");
}

TEST(JsonLiteral, RefusesADamagedDocument) {
  for (const char* json : {R"("open)", R"("\udc00n1"])", R"("\udc00?1")"}) {
    EXPECT_THROW(SqlOfJson(json), Error) << json;
  }
}

TEST(PlainJson, DropsTheTypes) {
  EXPECT_EQ(PlainJson(R"({"a": "\udc00n1.10", "b": ["\udc00d2024-02-29", "x, y"]})"),
            R"({"a": 1.10, "b": ["2024-02-29", "x, y"]})");
}

}  // namespace
}  // namespace millrace::apply
