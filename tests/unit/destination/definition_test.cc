#include "server/destination/definition.h"

#include "tests/support/expect_error.h"

namespace millrace::destination {
namespace {

using config::DestinationSettings;
using testing::Fails;

DestinationSettings Publishing() {
  DestinationSettings settings;
  settings.mq = {config::ServerMode::kRabbitMq};
  return settings;
}

TEST(DefinitionOf, LeavesOutDefaultsAndWhatIsLocal) {
  DestinationSettings settings{.name = "orders", .data_folder = "/data"};
  settings.source.host = "db";
  settings.source.user = "canal";
  EXPECT_TRUE(DefinitionOf(settings).empty());
  EXPECT_EQ(DefinitionOf(Publishing()),
            (coordinator::Definition{{"canal.serverMode", "rabbitMQ"}}));
}

TEST(WithDefinition, TakesEveryKeyAndDropsTheNodesOwn) {
  const DestinationSettings plain = Publishing();
  coordinator::Definition all = DefiningValues(plain);
  for (auto& [key, value] : all) {
    const std::map<std::string, std::string> others = {
        {"true", "false"}, {"false", "true"}, {"0", "3"}, {"1", "4"}, {"never", "initial"}};
    if (key != coordinator::kModeKey) value = others.contains(value) ? others.at(value) : key;
  }
  all.erase("millrace.instance.mask.digest");
  const DestinationSettings changed = WithDefinition(plain, all);
  EXPECT_EQ(DefinitionOf(changed), all);
  EXPECT_EQ(changed.filter.masks, "millrace.instance.mask");
  EXPECT_EQ(changed.mq->routing.partitions, 4);
  EXPECT_EQ(changed.mq->keys["rabbitmq.exchange"].text, "rabbitmq.exchange");

  const DestinationSettings back = WithDefinition(changed, DefinitionOf(plain));
  EXPECT_EQ(DefiningValues(back), DefiningValues(plain));
  EXPECT_TRUE(back.mq->keys.values.empty());
}

TEST(WithDefinition, RefusesWhatTheNodeCannotDeliverBy) {
  DestinationSettings hashing;
  hashing.filter.mask_secret = "0123456789abcdef";
  const coordinator::Definition stored = DefinitionOf(hashing);
  EXPECT_EQ(stored.begin()->second.find(hashing.filter.mask_secret), std::string::npos);
  EXPECT_EQ(WithDefinition(hashing, stored).filter.mask_secret, hashing.filter.mask_secret);

  const auto expect_refusal = [](const DestinationSettings& own,
                                 const coordinator::Definition& definition, const char* text) {
    EXPECT_THAT([&] { WithDefinition(own, definition); }, Fails(ErrorKind::kRefused, text));
  };
  hashing.filter.mask_secret += "!";
  expect_refusal(hashing, stored, "mask.secret is not that of");
  expect_refusal({}, stored, "mask.secret is not that of");
  expect_refusal(Publishing(), {}, "is rabbitMQ here, and tcp in");
  expect_refusal({}, DefinitionOf(Publishing()), "is tcp here, and rabbitMQ in");
  expect_refusal({}, {{"later.key", "1"}}, "later.key, which this release does not know");
}

}  // namespace
}  // namespace millrace::destination
