#include "server/filter/column_filter.h"
#include "server/filter/table_filter.h"
#include "tests/support/expect_error.h"

namespace millrace::filter {
namespace {

auto Stops(const std::string& part) { return testing::Fails(ErrorKind::kInvalid, part); }

TEST(FilterAsTyped, StopsOnlyForATableOnWhichTheReadingsDiffer) {
  TableFilter filter{.white = TablePatterns("shop..*,log.day_d+")};
  filter.SetAsTyped(R"(shop\..*,log\.day_\d+)", "");
  EXPECT_TRUE(filter.Allows("shop", "item"));
  EXPECT_FALSE(filter.Allows("other", "item"));
  EXPECT_THAT([&] { filter.Allows("shop_hr", "pay"); }, Stops("it leaves out shop_hr.pay;"));
  EXPECT_THAT([&] { filter.Allows("log", "day_1"); }, Stops("it delivers log.day_1;"));
  filter.black = TablePatterns(R"(shop_hr\..*)");
  EXPECT_FALSE(filter.Allows("shop_hr", "pay"));
  filter.subscription = TablePatterns(R"(shop\..*)");
  EXPECT_FALSE(filter.Allows("log", "day_1"));
}

TEST(FilterAsTyped, TheBlackListIsReadBothWaysToo) {
  TableFilter filter{.black = TablePatterns("d.pay_d+")};
  filter.SetAsTyped("", R"(d\.pay_\d+)");
  EXPECT_TRUE(filter.Allows("d", "t"));
  EXPECT_THAT([&] { filter.Allows("d", "pay_1"); }, Stops("black.regex has a single backslash"));
  EXPECT_THAT([&] { filter.SetAsTyped(R"(d\.\item)", ""); }, Stops("single backslash"));
}

TEST(FilterAsTyped, AColumnFilterRefusesWhatCouldOnlyBeAPattern) {
  for (const char* list : {"d.t_.+:a", "d.t_[0-9]:a", "d.(t|u):a", "d.t:pass.*", "d.t:id\name"})
    EXPECT_THAT([&] { ColumnFilter("", list); }, Stops("exact name")) << list;
}

}  // namespace
}  // namespace millrace::filter
