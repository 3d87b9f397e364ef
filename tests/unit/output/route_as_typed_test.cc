#include "server/output/router.h"
#include "tests/support/expect_error.h"

namespace millrace::output {
namespace {

TEST(RouteAsTyped, RulesThatAgreeGoOnWorking) {
  const Router router({.topic = {.text = "rest"},
                       .dynamic_topic = {.text = "a-b:shop.orders"},
                       .partition_hash = {.text = ".*..*:$pk$"},
                       .dynamic_topic_as_typed = R"(a\-b:shop\.orders)",
                       .partition_hash_as_typed = R"(.*\..*:\$pk\$)"},
                      true);
  EXPECT_EQ(router.Of("shop", "orders").topic, "a-b");
  EXPECT_TRUE(router.Of("shop", "other").by_row);
  EXPECT_EQ(router.Of("", "").topic, "rest");
}

TEST(RouteAsTyped, EachKeyStopsForATableThatItRoutesOtherwise) {
  const std::map<std::string, config::RoutingSettings> by_key = {
      {"dynamicTopic",
       {.dynamic_topic = {.text = "shop..*"}, .dynamic_topic_as_typed = R"(shop\..*)"}},
      {"partitionHash",
       {.partition_hash = {.text = "shop.t_d+:id"},
        .partition_hash_as_typed = R"(shop\.t_\d+:id)"}},
      {"dynamicTopicPartitionNum",
       {.topic = {.text = "t7"},
        .partition_counts = {.text = "td:4"},
        .partition_counts_as_typed = R"(t\d:4)"}}};
  for (const auto& each : by_key) {
    const std::string& key = each.first;
    const config::RoutingSettings& routing = each.second;
    const auto stops = testing::Fails(ErrorKind::kInvalid, key + " has a single backslash");
    const Router router(routing, true);
    EXPECT_THAT([&] { router.Of("shop", "t_1"); }, stops);
    const auto check = RouteCheckOf({.routing = routing});
    EXPECT_THAT([&] { check("shop", "t_1"); }, stops);
  }
  EXPECT_FALSE(RouteCheckOf({}));
}

}  // namespace
}  // namespace millrace::output
