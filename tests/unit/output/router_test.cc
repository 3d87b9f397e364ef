#include "server/output/router.h"

#include "tests/support/expect_error.h"

namespace millrace::output {
namespace {

format::Route RouteOf(config::RoutingSettings settings, const std::string& database = "Shop",
                      const std::string& table = "Orders") {
  settings.topic.text = "the.rest";
  return Router(settings, true).Of(database, table);
}

TEST(Router, FindsTheTopic) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "the.rest"},
      {R"(.*\..*)", "shop_orders"},
      {"shop.orders", "shop_orders"},
      {".*", "shop"},
      {"shop", "shop"},
      {R"(cdc.All:shop\..*)", "cdc_All"},
      {"shop.ord.*", "the_rest"},
      {"sho", "the_rest"},
      {" a : shop ", "a"},
      {"a:other,shop", "shop"},
      {"a:shop;b:shop", "a"},
      {"a:shop,b:shop.orders", "b"},
      {"a:(?:shop)", "a"}};
  for (const auto& [rules, topic] : cases)
    EXPECT_EQ(RouteOf({.dynamic_topic = {.text = rules}}).topic, topic) << rules;
  EXPECT_EQ(RouteOf({.dynamic_topic = {.text = ".*"}}, "shop", "").topic, "the_rest");
  EXPECT_EQ(RouteOf({.dynamic_topic = {.text = ".*"}}, "", "orders").topic, "the_rest");
}

TEST(Router, CountsPartitionsByTheFinalTopic) {
  config::RoutingSettings settings{.partition_counts = {.text = "the.rest:2,shop_.*:5,.*:7"},
                                   .partitions = 3};
  EXPECT_EQ(RouteOf(settings).partitions, 2);
  settings.dynamic_topic.text = R"(.*\..*)";
  EXPECT_EQ(RouteOf(settings).partitions, 5);
  settings.partition_counts.text = "shop.orders:5";
  EXPECT_EQ(RouteOf(settings).partitions, 3);
}

TEST(Router, TakesTheFixedPartitionOnlyWithoutHashRules) {
  config::RoutingSettings settings{.partition = 4, .partitions = 6};
  EXPECT_EQ(RouteOf(settings).OfAllRows(), 4);
  EXPECT_EQ(RouteOf(settings).of_statements, 4);
  settings.partition_hash.text = "shop.orders";
  EXPECT_EQ(RouteOf(settings, "shop", "orders").OfAllRows(), 3);
  EXPECT_EQ(RouteOf(settings, "shop", "orders").of_statements, 0);
  EXPECT_EQ(RouteOf(settings, "shop", "other").OfAllRows(), 0);
  EXPECT_EQ(Router(settings, false).Of("shop", "orders").OfAllRows(), 0);
}

TEST(Router, RefusesRulesThatCannotBeMeant) {
  using testing::Fails;
  for (const char* rules : {"a.b:id, c.d:id", "a.b: id", "a.b:id ^name"}) {
    EXPECT_THAT([&] { RouteOf({.partition_hash = {.text = rules}}); },
                Fails(ErrorKind::kInvalid, "blank"));
  }
  for (const char* rules : {"a", "a:0", "a:many"}) {
    EXPECT_THAT([&] { RouteOf({.partition_counts = {.text = rules}}); },
                Fails(ErrorKind::kInvalid, "a count"));
  }
}

TEST(JavaHash, CountsUtf16Units) {
  EXPECT_EQ(format::JavaHash("shop"), 3529462);
  EXPECT_EQ(format::JavaHash("orders"), -1008770331);
  EXPECT_EQ(format::JavaHash("订单"), 1129459);
  EXPECT_EQ(format::JavaHash("😀"), 1772899);
}

}  // namespace
}  // namespace millrace::output
