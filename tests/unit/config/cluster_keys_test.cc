#include <gtest/gtest.h>

#include <fstream>

#include "server/config/configuration.h"
#include "tests/support/expect_error.h"
#include "tests/support/temp_folder.h"

namespace millrace::config {
namespace {

using namespace std::chrono_literals;

// Each test gives one canal.properties.
class OneFile : public ::testing::Test {
 protected:
  Configuration Open(const std::string& text) const {
    std::ofstream(folder_.path() / "canal.properties") << text;
    return {folder_.path(), {}, {}};
  }
  Configuration Node(const std::string& text) const {
    return Open("canal.zkServers = zk\ncanal.ip = 10.0.0.1\n" + text);
  }
  ClusterSettings Cluster(const std::string& text) const {
    return Node(text).server().settings.cluster.value();
  }
  Loaded<DestinationSettings> Example(const std::string& text) const {
    return Open(text).LoadDestination("example");
  }
  static auto Names(const std::string& text) { return testing::Fails(ErrorKind::kInvalid, text); }

  testing::TempFolder folder_;
};

using ClusterKeys = OneFile;
using FailoverKeys = OneFile;

TEST_F(ClusterKeys, HaveDefaults) {
  EXPECT_FALSE(Open("canal.zkServers =").server().settings.cluster);
  const ClusterSettings cluster = Cluster("");
  EXPECT_EQ(cluster.ensemble.hosts, "zk:2181");
  EXPECT_EQ(cluster.ensemble.session_timeout, 6s);
  EXPECT_EQ(cluster.ensemble.user, "");
  EXPECT_EQ(cluster.host, "10.0.0.1");
  EXPECT_EQ(cluster.balance_period, 30s);
}

TEST_F(ClusterKeys, AreRead) {
  const ClusterSettings cluster = Cluster(
      "canal.zkServers = a:1, b:2/x/y/;c:3\ncanal.register.ip = node-1.example\n"
      "millrace.zookeeper.session.timeout = 9000\nmillrace.balance.period = 0\n"
      "millrace.zookeeper.user = me\nmillrace.zookeeper.password = a:b\n"
      "millrace.zookeeper.private = true");
  const coordinator::Ensemble& zk = cluster.ensemble;
  EXPECT_EQ(std::tie(zk.hosts, zk.chroot, zk.session_timeout, zk.user, zk.password, zk.is_private),
            std::tuple("a:1,b:2,c:3", "/x/y", 9s, "me", "a:b", true));
  EXPECT_EQ(cluster.host, "node-1.example");
  EXPECT_EQ(cluster.balance_period, 0s);
}

TEST_F(ClusterKeys, NeverRegisterAWildcard) {
  EXPECT_EQ(Cluster("canal.ip = 0.0.0.0").host, "");
  EXPECT_EQ(Cluster("canal.ip = ::").host, "");
  EXPECT_EQ(Cluster("canal.ip = ::\ncanal.register.ip = 10.0.0.2").host, "10.0.0.2");
  EXPECT_EQ(Cluster("canal.ip =\ncanal.passwd = " + std::string(40, 'a')).host, "");
}

TEST_F(ClusterKeys, RefuseWhatCannotWork) {
  for (const auto& [line, named] : std::map<std::string, std::string>{
           {"canal.ip =", "canal.passwd"},
           {"canal.ip = fe80::1", "canal.register.ip"},
           {"canal.register.ip = 0.0.0.0", "canal.register.ip"},
           {"canal.register.ip = 10.0.0.1:11111", "without a port"},
           {"canal.zkServers = zk:0", "host:port"},
           {"canal.zkServers = a/x,b/x", "chroot"},
           {"canal.zkServers = a/x;b/y", "two chroots"},
           {"canal.zkServers = /x", "no ZooKeeper server"},
           {"millrace.zookeeper.session.timeout = 6", "session.timeout"},
           {"millrace.balance.period = -1", "balance.period"},
           {"millrace.zookeeper.user = me", "both needed"},
           {"millrace.zookeeper.password = x", "both needed"},
           {"millrace.zookeeper.private = true", "both needed"},
           {"millrace.zookeeper.user = a:b\nmillrace.zookeeper.password = x", "colon"}}) {
    const std::string& text = line;
    EXPECT_THAT([&] { Node(text); }, Names(named)) << line;
  }
}

TEST_F(ClusterKeys, NeedASharedHistoryAndHaveTheirOwnFlushPeriod) {
  EXPECT_THAT([&] { Node("").LoadDestination("example"); }, Names("jdbc:mysql:"));
  const std::string keys =
      "canal.instance.tsdb.url = jdbc:mysql://meta/db\ncanal.instance.tsdb.dbUsername = me\n"
      "canal.file.flush.period = 7\ncanal.zookeeper.flush.period = 9\n";
  EXPECT_EQ(Node(keys).LoadDestination("example").settings.flush_period, 9ms);
  EXPECT_EQ(Example(keys).settings.flush_period, 7ms);
}

TEST_F(FailoverKeys, NeitherSwitchNorRewindWithoutAStandby) {
  const FailoverSettings failover = Example(
                                        "canal.instance.detecting.enable = "
                                        "true\ncanal.instance.detecting.heartbeatHaEnable = true\n"
                                        "canal.instance.fallbackIntervalInSeconds = 5")
                                        .settings.failover;
  EXPECT_EQ(std::tie(failover.probes, failover.switches, failover.rewind),
            std::tuple(true, false, std::optional<std::chrono::seconds>()));
  EXPECT_EQ(std::tie(failover.probe_sql, failover.probe_period, failover.tolerated_failures),
            std::tuple("select 1", 5s, 3));
}

TEST_F(FailoverKeys, AreRead) {
  const auto [settings, values, warnings] = Example(
      "canal.instance.master.address = a:1\ncanal.instance.dbUsername = me\n"
      "canal.instance.standby.address = b:2, c, [::1]:4\n"
      "canal.instance.detecting.enable = true\ncanal.instance.detecting.heartbeatHaEnable = true\n"
      "canal.instance.detecting.sql = do 1\ncanal.instance.detecting.interval.time = 2\n"
      "canal.instance.detecting.retry.threshold = 0\ncanal.instance.fallbackIntervalInSeconds = 0");
  const FailoverSettings& failover = settings.failover;
  std::vector<SourceAddress> addresses;
  for (const MysqlSettings& standby : failover.standbys) {
    addresses.push_back(standby.address());
    EXPECT_EQ(standby.user, "me");
  }
  EXPECT_EQ(addresses, (std::vector<SourceAddress>{{"b", 2}, {"c", 3306}, {"::1", 4}}));
  EXPECT_EQ(std::tie(failover.switches, failover.probe_sql, failover.probe_period,
                     failover.tolerated_failures, failover.rewind),
            std::tuple(true, "do 1", 2s, 0, 0s));
  EXPECT_THAT(warnings, ::testing::IsEmpty());
}

TEST_F(FailoverKeys, WarnOfAStandbyThatIsNeverUsed) {
  for (const std::string key : {"enable", "heartbeatHaEnable"}) {
    const auto [settings, values, warnings] =
        Example("canal.instance.standby.address = b\ncanal.instance.detecting." + key + " = true");
    EXPECT_FALSE(settings.failover.switches);
    EXPECT_EQ(settings.failover.rewind, 60s);
    EXPECT_THAT(warnings, ::testing::Contains(::testing::HasSubstr("never switched to")));
  }
}

TEST_F(FailoverKeys, GiveAStandbyTheMastersTlsUnlessItHasAMode) {
  const std::string keys =
      "canal.instance.standby.address = b\ncanal.instance.master.sslMode = VERIFY_CA\n"
      "canal.instance.master.tlsVersions = TLSv1.3\n";
  const DestinationSettings inherited = Example(keys).settings;
  EXPECT_EQ(inherited.failover.standbys.at(0).tls, inherited.source.tls);
  EXPECT_EQ(Example(keys + "canal.instance.standby.sslMode = REQUIRED")
                .settings.failover.standbys.at(0)
                .tls,
            TlsSettings{.mode = TlsMode::kRequired});
}

TEST_F(FailoverKeys, RefuseWhatCannotWork) {
  for (const std::string line :
       {"standby.address = b, b:3306", "standby.address = 127.0.0.1", "standby.address = b:x",
        "detecting.interval.time = 0", "detecting.retry.threshold = -1",
        "fallbackIntervalInSeconds = -1", "standby.sslMode = maybe"}) {
    const std::string keys =
        "canal.instance.standby.address = c\ncanal.instance.detecting.enable = true\n"
        "canal.instance." +
        line;
    EXPECT_THAT([&] { Example(keys); }, Names(line.substr(0, line.find(' ')))) << line;
  }
}

}  // namespace
}  // namespace millrace::config
