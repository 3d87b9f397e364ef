#include <gtest/gtest.h>

#include <fstream>

#include "server/config/configuration.h"
#include "server/config/value.h"
#include "tests/support/expect_error.h"
#include "tests/support/temp_folder.h"

namespace millrace::config {
namespace {

class DefinedOutputs : public ::testing::Test {
 protected:
  void Write(const std::filesystem::path& name, std::string_view text) const {
    std::filesystem::create_directories((folder_.path() / name).parent_path());
    std::ofstream(folder_.path() / name, std::ios::binary) << text;
  }
  Configuration Open() const { return {folder_.path(), {}, {{"HOME_SECRET", "of the node"}}}; }
  DestinationSettings OfFile(std::string_view text) const {
    Write("example/instance.properties", text);
    return Open().LoadDestination("example").settings;
  }
  DestinationSettings OfApi(const Variables& definition, bool is_strict = true) const {
    Write("example/instance.properties", "");
    return Open().LoadManaged("shop", definition, 3, is_strict).settings;
  }
  static std::string RefusedKey(const std::function<void()>& load) try {
    load();
    return "none";
  } catch (const BadKey& bad) {
    return bad.key();
  }

  const std::string bi_ =
      "millrace.output.bi.type=kafka\nmillrace.output.bi.url=kafka://k1:9092,k2:9092\n";
  testing::TempFolder folder_;
};

TEST_F(DefinedOutputs, ABrokerOutputTakesTheDestinationsKeysAsDefaults) {
  const OutputSettings bi =
      OfFile(bi_ +
             "canal.mq.topic=all\ncanal.mq.partitionsNum=4\ncanal.mq.servers=old:1\n"
             "kafka.acks=1\nmillrace.output.bi.partitionsNum=8\n"
             "millrace.output.bi.format=canal-protobuf")
          .outputs.at("bi");
  EXPECT_EQ(bi.mq->routing.topic.text, "all");
  EXPECT_EQ(bi.mq->routing.partitions, 8);
  EXPECT_EQ(bi.mq->keys["kafka.bootstrap.servers"].text, "k1:9092,k2:9092");
  EXPECT_EQ(bi.mq->keys["kafka.acks"].text, "1");
  EXPECT_FALSE(bi.mq->flat);
  EXPECT_FALSE(bi.takes_snapshot);
}

// Cursors are stored under this number.
TEST_F(DefinedOutputs, TheClientIdOfANameNeverChanges) {
  const OutputSettings cut =
      OfFile("millrace.output.cut.type=mysql\nmillrace.output.cut.url=mysql://u@h")
          .outputs.at("cut");
  EXPECT_EQ(cut.client_id, -5176);
  EXPECT_TRUE(cut.takes_snapshot);
}

TEST_F(DefinedOutputs, AFilterMeansTheSameWithSingleAndDoubleBackslashes) {
  for (const std::string filter : {R"(shop\.t\d+)", R"(shop\\.t\\d+)"})
    EXPECT_EQ(OfFile(bi_ + "canal.mq.topic=t\nmillrace.output.bi.filter=" + filter)
                  .outputs.at("bi")
                  .filter,
              R"(shop\.t\d+)");
}

TEST_F(DefinedOutputs, AMistakeNamesTheKeyThatWasTyped) {
  const std::string prefix = "millrace.output.bi.";
  EXPECT_EQ(RefusedKey([&] { OfFile(bi_); }), prefix + "topic");
  for (const std::string line :
       {"fliter=a", "filter=(", "type=mongo", "url=http://k", "partitionsNum=x", "map=a=b",
        "format=avro", "clientId=70000", "rabbitmq.host=h", "onBadRow=skip"}) {
    EXPECT_EQ(
        RefusedKey([&] { OfFile(fmt::format("{}canal.mq.topic=t\n{}{}", bi_, prefix, line)); }),
        prefix + line.substr(0, line.find('=')));
  }
  EXPECT_EQ(RefusedKey([&] { OfFile("millrace.output.7up.type=kafka"); }),
            "millrace.output.7up.type");
}

TEST_F(DefinedOutputs, NoTwoShareAClientId) {
  Write("canal.properties", "canal.serverMode=kafka");
  EXPECT_EQ(RefusedKey([&] { OfFile(bi_ + "canal.mq.topic=t\nmillrace.output.bi.clientId=1001"); }),
            "millrace.output.bi.clientId");
}

TEST_F(DefinedOutputs, OnlyTheDigestOfWhatHasChangedDiffers) {
  const DestinationSettings before = OfFile(bi_ + "millrace.output.bi.topic=a");
  const DestinationSettings after = OfFile(bi_ + "millrace.output.bi.topic=b");
  EXPECT_EQ(before.digest, after.digest);
  EXPECT_NE(before.outputs.at("bi").digest, after.outputs.at("bi").digest);
  const DestinationSettings other =
      OfFile(bi_ + "canal.instance.dbPassword=x\nmillrace.output.bi.topic=a");
  EXPECT_NE(before.digest, other.digest);
  EXPECT_EQ(before.outputs.at("bi").digest, other.outputs.at("bi").digest);
}

TEST_F(DefinedOutputs, ASecretIsReadFromItsFileAndNeverShown) {
  Write("secrets/db", "\xef\xbb\xbfs3cr${t}\r\n");
  Write("example.instance.properties", "canal.instance.dbUsername=${secret:db}");
  const Loaded<DestinationSettings> loaded = Open().LoadDestination("example");
  EXPECT_EQ(loaded.settings.source.user, "s3cr${t}");
  EXPECT_EQ(
      std::ranges::find(loaded.values, "canal.instance.dbUsername", &EffectiveValue::key)->value,
      "******");
  EXPECT_EQ(OfApi({{"canal.instance.dbPassword", "${secret:db}"}}).source.password.Get(),
            "s3cr${t}");
}

TEST_F(DefinedOutputs, AStoredDefinitionHoldsNoSecretAndReachesNothingOfTheNode) {
  Write("secrets/db", "x");
  const Variables refused = {{"canal.instance.dbPassword", "plain"},
                             {"canal.instance.dbUsername", "${HOME_SECRET}"},
                             {"canal.instance.detecting.sql", "${secret:../canal.properties}"},
                             {"canal.instance.filter.regex", "${secret:${HOME_SECRET}}"},
                             {"millrace.instance.dbPasswordFile", "/etc/hostname"},
                             {"kafka.ssl.key.location", "${secret:db}/../../x"},
                             {"kafka.sasl.kerberos.kinit.cmd", "true"},
                             {"millrace.output.o.kafka.sasl.kerberos.principal", "p"},
                             {"millrace.output.o.url", "mysql://u:p@h"},
                             {"millrace.output.p.url", "mysql://u@h?ssl-ca=/etc/hostname"},
                             {"rabbitmq.host", "amqp://u:p@h"},
                             {"canal.instance.tsdb.url", "jdbc:h2:/tmp/x"},
                             {"canal.file.data.dir", "/tmp"},
                             {"canal.port", "1"},
                             {"millrace.instance.timezone", "${secret:db}"},
                             {"millrace.output.q.url", "${secret:db}"},
                             {"rabbitmq.password", "${secret:../x}"},
                             {"canal.instance.fliter.regex", "a"}};
  for (const auto& entry : refused) EXPECT_EQ(RefusedKey([&] { OfApi({entry}); }), entry.first);
}

TEST_F(DefinedOutputs, TheNodesCredentialsGoOnlyToTheServersThatTheNodeNames) {
  Write("canal.properties",
        "canal.instance.dbPassword=${HOME_SECRET}\nkafka.bootstrap.servers=k:1\n"
        "kafka.sasl.password=p\ncanal.mq.topic=t\ncanal.instance.tsdb.dbUsername=u\n"
        "canal.instance.tsdb.url=jdbc:mysql://${canal.instance.master.address}/h");
  const Variables plain = {{"millrace.output.bi.type", "kafka"}};
  EXPECT_EQ(OfApi(plain).source.password.Get(), "of the node");
  EXPECT_EQ(OfApi(plain).outputs.at("bi").mq->keys["kafka.sasl.password"].text, "p");

  const DestinationSettings chosen = OfApi({{"canal.instance.master.address", "other:1"},
                                            {"millrace.output.bi.type", "kafka"},
                                            {"millrace.output.bi.url", "kafka://other:2"}});
  EXPECT_EQ(chosen.source.password.Get(), "retl");
  EXPECT_EQ(chosen.outputs.at("bi").mq->keys["kafka.sasl.password"].text, "");
  EXPECT_EQ(chosen.history.shared->server.host, "127.0.0.1");
}

TEST_F(DefinedOutputs, ADefinitionCanBeReadWithAnotherNodesDefaults) {
  Write("canal.properties",
        "millrace.instance.mask=shop.t:a=null\ncanal.instance.filter.regex=shop\\..*\n"
        "millrace.instance.mask.secret=s\ncanal.instance.dbUsername=here");
  const DestinationSettings own = OfApi({{"canal.instance.gtidon", "true"}});
  EXPECT_EQ(own.inherited, (Variables{{"millrace.instance.mask", "shop.t:a=null"},
                                      {"canal.instance.filter.regex", "shop..*"},
                                      {"canal.instance.filter.regex as typed", R"(shop\..*)"}}));
  EXPECT_EQ(own.with_inherited(own.inherited).digest, own.digest);
  const DestinationSettings other = own.with_inherited(
      {{"millrace.instance.mask", "shop.t:b=null"}, {"canal.instance.gtidon", "false"}});
  EXPECT_EQ(
      std::tuple(other.filter.masks, other.filter.tables, other.show_gtids, other.source.user),
      std::tuple("shop.t:b=null", R"(.*\..*)", true, "here"));
}

TEST_F(DefinedOutputs, ANodeThatLacksAnOutputsSecretStillLoadsTheRest) {
  const Variables definition = {{"millrace.output.c.type", "mysql"},
                                {"millrace.output.c.url", "mysql://u@h"},
                                {"millrace.output.c.password", "${secret:later}"}};
  EXPECT_EQ(RefusedKey([&] { OfApi(definition); }), "millrace.output.c.password");
  EXPECT_THAT(OfApi(definition, false).outputs.at("c").obstacle,
              ::testing::HasSubstr("secrets/later"));
}

}  // namespace
}  // namespace millrace::config
