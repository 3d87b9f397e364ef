#include <gtest/gtest.h>

#include <random>
#include <string>

#include "server/filter/column_filter.h"
#include "server/filter/table_filter.h"
#include "tests/support/expect_error.h"

namespace millrace::filter {
namespace {

using testing::Fails;

std::string Repeat(const std::string& text, int count) {
  std::string repeated;
  for (int i = 0; i < count; ++i) repeated += text;
  return repeated;
}

TEST(TablePatterns, MatchTheWholeName) {
  const TablePatterns patterns(R"(shop\.order,crm\.a|crm\.ab)");
  EXPECT_TRUE(patterns.Matches("shop", "order"));
  EXPECT_TRUE(patterns.Matches("crm", "ab"));
  EXPECT_FALSE(patterns.Matches("shop", "orders"));
  EXPECT_FALSE(patterns.Matches("myshop", "order"));
  EXPECT_FALSE(patterns.Matches("shop", "order\n"));
  EXPECT_FALSE(patterns.Matches("crm", "abc"));
}

TEST(TablePatterns, IgnoreCaseBeyondAscii) {
  EXPECT_TRUE(TablePatterns(R"(Shop\.ÄPFEL)").Matches("sHOP", "äpfel"));
  EXPECT_TRUE(TablePatterns(R"(склад\.\w+)").Matches("СКЛАД", "订单"));
}

TEST(TablePatterns, SplitOnlyAtCommasBetweenPatterns) {
  const TablePatterns patterns(R"( a\.t\d{1,2} , b\.[],x],, c\.[[:digit:],]+,d\.x\,y,e\.{,f\.g ,)");
  EXPECT_TRUE(patterns.Matches("a", "t12"));
  EXPECT_FALSE(patterns.Matches("a", "t123"));
  EXPECT_TRUE(patterns.Matches("b", ","));
  EXPECT_TRUE(patterns.Matches("c", "1,2"));
  EXPECT_TRUE(patterns.Matches("d", "x,y"));
  EXPECT_TRUE(patterns.Matches("e", "{"));
  EXPECT_TRUE(patterns.Matches("f", "g"));
}

TEST(TablePatterns, KeepPerlsLookAheadAndBackReferences) {
  const TablePatterns patterns(R"((x)\.(?!tmp_).*,(\w+)\.\1_log)");
  EXPECT_TRUE(patterns.Matches("x", "orders"));
  EXPECT_FALSE(patterns.Matches("x", "tmp_orders"));
  EXPECT_TRUE(patterns.Matches("app", "app_log"));
  EXPECT_FALSE(patterns.Matches("app", "web_log"));
}

TEST(TablePatterns, TheDefaultMatchesAnyBytes) {
  const TablePatterns all(R"(.*\..*)");
  const TablePatterns shop(R"(shop\..*)");
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string name(random() % 200, '\0');
    for (char& byte : name) byte = static_cast<char>(random());
    ASSERT_TRUE(all.Matches(name, name)) << round;
    ASSERT_TRUE(shop.Matches("shop", name)) << round;
    ASSERT_FALSE(shop.Matches("shop\xff", name)) << round;
  }
}

TEST(TablePatterns, NameThePatternThatIsWrong) {
  EXPECT_THAT([] { TablePatterns(R"(a\.b,*.orders)"); }, Fails(ErrorKind::kInvalid, "'*.orders'"));
  EXPECT_THAT([] { TablePatterns(R"(a\.(b,c))"); }, Fails(ErrorKind::kInvalid, R"('a\.(b')"));
  EXPECT_THAT([] { TablePatterns("a[b,c"); }, Fails(ErrorKind::kInvalid, "'a[b,c'"));
  EXPECT_THAT([] { TablePatterns("caf\xe9"); }, Fails(ErrorKind::kInvalid, "UTF-8"));
}

TEST(TablePatterns, TakeThousandsOfNames) {
  std::string list;
  for (int i = 0; i < 10'000; ++i) list += R"(shop\.orders_)" + std::to_string(i) + ",";
  const TablePatterns patterns(list);
  EXPECT_TRUE(patterns.Matches("shop", "orders_9999"));
  EXPECT_FALSE(patterns.Matches("shop", "orders_10000"));
}

TEST(TablePatterns, BoundTheirSize) {
  EXPECT_THAT([] { TablePatterns(std::string(TablePatterns::kMaxBytes + 1, 'a')); },
              Fails(ErrorKind::kInvalid, "the limit is 262144"));
  EXPECT_THAT([] { TablePatterns(Repeat("a,", 10'001)); },
              Fails(ErrorKind::kInvalid, "10001 patterns"));
  EXPECT_THAT([] { TablePatterns(Repeat("(ab){3000},", 500)); },
              Fails(ErrorKind::kInvalid, "compiles to more"));
}

TEST(TablePatterns, RefuseRatherThanGuessWhenMatchingTakesTooLong) {
  EXPECT_THAT([] { TablePatterns(R"(d\.(a|aa)+\d)").Matches("d", std::string(64, 'a')); },
              Fails(ErrorKind::kRefused, "nested repetition"));
}

TEST(TableFilter, EmptyListsAllowAll) {
  const TablePatterns blank(" , ");
  EXPECT_TRUE(blank.empty());
  EXPECT_FALSE(blank.Matches("a", "b"));
  EXPECT_TRUE((TableFilter{blank, blank, blank}).Allows("a", "b"));
}

TEST(TableFilter, ASubscriptionOnlyNarrows) {
  const TableFilter filter{.white = TablePatterns(R"(shop\..*)"),
                           .black = TablePatterns(R"(.*_bak)"),
                           .subscription = TablePatterns(R"(.*\.orders.*)")};
  EXPECT_TRUE(filter.Allows("shop", "orders"));
  EXPECT_FALSE(filter.Allows("shop", "users"));
  EXPECT_FALSE(filter.Allows("crm", "orders"));
  EXPECT_FALSE(filter.Allows("shop", "orders_bak"));
}

TEST(ColumnFilter, KeepsAndDropsByExactNamesInAnyCase) {
  const ColumnFilter filter(" Shop.Orders : id / Größe ,", "shop.ÜSERS:Пароль, shop.üsers:pin");
  EXPECT_TRUE(filter.Allows("shop", "orders", "ID"));
  EXPECT_TRUE(filter.Allows("shop", "orders", "GRÖßE"));
  EXPECT_FALSE(filter.Allows("shop", "orders", "id2"));
  EXPECT_FALSE(filter.Allows("shop", "orders", "\xff"));
  EXPECT_FALSE(filter.Allows("shop", "üsers", "пАРОЛЬ"));
  EXPECT_FALSE(filter.Allows("shop", "üsers", "pin"));
  EXPECT_TRUE(filter.Allows("shop", "üsers", "name"));
  EXPECT_TRUE(filter.Allows("", "other", "pin"));
  EXPECT_TRUE(ColumnFilter().Allows("a", "b", "c"));
}

TEST(ColumnFilter, TheKeepListWinsForItsTables) {
  EXPECT_TRUE(ColumnFilter("a.b:c", "a.b:c").Allows("a", "b", "c"));
}

TEST(ColumnFilter, RefusesItemsThatWouldFilterNothing) {
  for (const char* list : {"a.b", "a.b:", "a.b:/", "b:c", "a.:c", "a.b:c:d", "a.b:c,d"}) {
    EXPECT_THAT([&] { ColumnFilter("", list); }, Fails(ErrorKind::kInvalid, "not of the form"))
        << list;
  }
  EXPECT_THAT([] { ColumnFilter("", "shop.*:pin"); }, Fails(ErrorKind::kInvalid, "exact name"));
}

}  // namespace
}  // namespace millrace::filter
