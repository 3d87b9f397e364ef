#include "server/config/properties.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "server/config/value_reader.h"
#include "tests/support/expect_error.h"

namespace millrace::config {
namespace {

using testing::Fails;
using ::testing::HasSubstr;
using ::testing::Not;

Variables Parse(std::string_view text) {
  Variables values;
  for (const auto& [key, property] : ParseProperties(text, "f")) values[key] = property.value;
  return values;
}

Value Expand(std::string_view text, std::string_view key = "a") {
  const Properties properties = ParseProperties(text, "f");
  return ValueReader({&properties}, "orders").Peek(key);
}

TEST(Properties, FollowJavasSyntax) {
  EXPECT_EQ(Parse("a=1\nb : 2\n  c 3\nd\ne = = # \"5\"\n# f=6\\\n! g=7\nh\\ \\=i=8\na=9"),
            (Variables{
                {"a", "9"}, {"b", "2"}, {"c", "3"}, {"d", ""}, {"e", "= # \"5\""}, {"h =i", "8"}}));
  EXPECT_EQ(Parse("a=1,\\\n   #2\\\\\nb=\\\n\nc=3\\"),
            (Variables{{"a", "1,#2\\"}, {"b", ""}, {"c", "3"}}));
}

TEST(Properties, ASecondLineOfMasksIsRefused) {
  EXPECT_THAT([] { Parse("millrace.instance.mask=d.t:a=null\nmillrace.instance.mask=d.u:a=null"); },
              Fails(ErrorKind::kInvalid, "f:2: millrace.instance.mask is set at f:1 too"));
}

TEST(Properties, FollowJavasEscapes) {
  EXPECT_EQ(Parse(R"(a=\t\n\r\f\\\u00e4\u8BA2\ud83d\ude00单\u0020)").at("a"), "\t\n\r\f\\ä订😀单 ");
  EXPECT_EQ(Parse(R"(a=shop\\..*)").at("a"), R"(shop\..*)");
  EXPECT_EQ(Parse(R"(a=shop\..*)").at("a"), "shop..*");
  for (const std::string escape : {R"(\u12)", R"(\users)", R"(\ud83d)", R"(\ude00)", R"(\u0000)"}) {
    EXPECT_THAT([&] { Parse("\na=" + escape); }, Fails(ErrorKind::kInvalid, "f:2: \\u must"))
        << escape;
  }
}

TEST(Properties, PastedBlanksCountOnlyInsideAnItem) {
  EXPECT_EQ(Parse("\u3000# c\n\u00a0a\u00a0=\u3000 b\u3000c,\u00a0d \u00a0"),
            (Variables{{"a", "b\u3000c, d"}}));
}

TEST(Properties, OnlyCommentsMayHoldOtherEncodings) {
  EXPECT_EQ(Parse("# caf\xe9 \xb6\xa9\x95\x5c\na=1"), (Variables{{"a", "1"}}));
  for (const std::string bytes : {"\xe9", "\xb6\xa9", "\xc0\x80", "\xed\xa0\x80"}) {
    EXPECT_THAT([&] { Parse("a=1\r\nb=2,\\\r\n" + bytes); },
                Fails(ErrorKind::kInvalid, "f:3: this line is not UTF-8"));
  }
  EXPECT_THAT([] { Parse(std::string("a\0=\0", 4)); },
              Fails(ErrorKind::kInvalid, "f:1: this line is not"));
}

TEST(Properties, AnyWayOfSavingGivesTheSameValues) {
  using Choices = std::vector<std::string>;
  const std::vector<std::pair<std::string, std::string>> letters = {
      {"x", "x"},   {"订", "订"}, {"ä", "\\u00e4"}, {" ", "\\u0020"}, {"\\", "\\\\"},
      {"=", "\\="}, {":", "\\:"}, {"#", "\\#"},     {"\n", "\\n"},    {".", "\\."}};
  std::mt19937 random(1);
  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  for (int round = 0; round < 500; ++round) {
    const std::string line_end = pick(Choices{"\n", "\r\n", "\r"});
    const auto blanks = [&] { return pick(Choices{"", "", " ", "\t  "}); };
    std::string file = pick(Choices{"", "\xef\xbb\xbf"});
    const auto write_word = [&](size_t length) {
      std::string word;
      for (; length > 0; --length) {
        if (random() % 8 == 0) file += "\\" + blanks() + line_end + blanks();
        const auto [letter, written] = pick(letters);
        word += letter;
        file += written;
      }
      return word;
    };
    Variables expected;
    for (int line = 0; line < 5; ++line) {
      file += pick(Choices{"", line_end, "# \xff\\" + line_end}) + blanks();
      const std::string key = write_word(1 + random() % 4);
      file += blanks() + pick(Choices{"=", ":", " "}) + blanks();
      expected[key] = write_word(random() % 6);
      file += blanks() + line_end;
    }
    ASSERT_EQ(Parse(file), expected) << file;
  }
}

TEST(Placeholders, NestAndHaveDefaults) {
  EXPECT_EQ(Expand("a=<${b}>\nb=${c}${c}\nc=1").text, "<11>");
  EXPECT_EQ(Expand("a=${b:host:3306}|${c:}|${d:${e:x{1}}}").text, "host:3306||x{1}");
  EXPECT_EQ(Expand("a=${b:${unset}}|${c:2}\nb=1\nc=").text, "1|");
  EXPECT_EQ(Expand("a=${host.${canal.instance.destination}}\nhost.orders=db1").text, "db1");
  EXPECT_EQ(Expand("a=${canal.conf.dir}").text, "../conf");
  EXPECT_EQ(Expand("a=$ {x} $x ${open").text, "$ {x} $x ${open");
}

TEST(Placeholders, AnUnsetOneIsAnError) {
  EXPECT_THAT([] { Expand("\na=x${DB_HOST}"); },
              Fails(ErrorKind::kInvalid, "a (f:2): ${DB_HOST} is not set"));
  EXPECT_THAT([] { Expand("passwd=${DB_PW}", "passwd"); },
              Fails(ErrorKind::kInvalid, "${DB_PW} is not set"));
  EXPECT_THAT([] { Expand("passwd=x${hunter2}", "passwd"); },
              ::testing::ThrowsMessage<Error>(Not(HasSubstr("hunter2"))));
}

TEST(Placeholders, AreBounded) {
  EXPECT_THAT([] { Expand("a=${b}\nb=${a}"); }, Fails(ErrorKind::kInvalid, "circle"));
  std::string doubling = "a=${k0}\nk30=\n";
  std::string nested = "a=";
  for (int i = 0; i < 30; ++i) doubling += fmt::format("k{0}=${{k{1}}}${{k{1}}}\n", i, i + 1);
  for (int i = 0; i < 1000; ++i) nested += "${";
  EXPECT_THAT([&] { Expand(doubling); }, Fails(ErrorKind::kInvalid, "more than 4 MiB"));
  EXPECT_THAT([&] { Expand(nested + std::string(1000, '}')); },
              Fails(ErrorKind::kInvalid, "32 deep"));
}

TEST(Placeholders, NeverShowASecret) {
  const std::array parts = {"${",  "${", "}", "}", ":", "x", "b", "DB_PASSWORD", "${DB_PASSWORD}",
                            "${b}"};
  std::mt19937 random(2);
  int expanded_secrets = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string file = "DB_PASSWORD=hunter2";
    for (const char* key : {"\na=", "\nb="}) {
      file += key;
      for (size_t i = random() % 7; i > 0; --i) file += parts[random() % parts.size()];
    }
    std::string shown;
    try {
      const Value value = Expand(file);
      expanded_secrets += static_cast<int>(value.text.find("hunter2") != std::string::npos);
      shown = value.Shown() + value.Describe("");
    } catch (const Error& error) {
      shown = error.what();
    }
    ASSERT_THAT(shown, Not(HasSubstr("hunter2"))) << file;
  }
  EXPECT_GT(expanded_secrets, 100);
}

TEST(Values, AreMaskedInsideUrls) {
  EXPECT_EQ(Expand("a=mysql://me:p@ss@db:1/x").Shown(), "mysql://******@db:1/x");
  EXPECT_EQ(Expand("a=jdbc:h2:/x;MODE=MYSQL;PASSWORD=p;q").Shown(),
            "jdbc:h2:/x;MODE=MYSQL;PASSWORD=******");
  EXPECT_EQ(Expand("a=jdbc:mysql://db/x?user=me&password=p@ss").Shown(), "******");
  EXPECT_EQ(Expand("a=me@server").Shown(), "me@server");
  EXPECT_EQ(Expand("a=db-${X}\nX=1\ncanal.instance.dbPassword=${X}").Shown(), "******");
}

}  // namespace
}  // namespace millrace::config
