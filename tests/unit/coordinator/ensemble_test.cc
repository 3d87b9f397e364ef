#include "coordinator/ensemble.h"

#include "tests/support/expect_error.h"

namespace millrace::coordinator {
namespace {

TEST(Ensemble, ReadsHostsAndChroot) {
  struct Case {
    const char* text;
    const char* hosts;
    const char* chroot;
  };
  for (const Case& each : std::vector<Case>{
           {"zk", "zk:2181", ""},
           {" a:1 , b ,, c:65535 ", "a:1,b:2181,c:65535", ""},
           {"a:1,b:2;c:3", "a:1,b:2,c:3", ""},
           {"[::1],[::1]:7", "[::1]:2181,[::1]:7", ""},
           {"a:1/", "a:1", ""},
           {"a:1,b:2//cdc/eu/", "a:1,b:2", "/cdc/eu"},
           {"a:1/cdc;b:2;c:3/cdc", "a:1,b:2,c:3", "/cdc"},
       }) {
    const Ensemble ensemble = Ensemble::Parse(each.text);
    EXPECT_EQ(ensemble.hosts, each.hosts) << each.text;
    EXPECT_EQ(ensemble.chroot, each.chroot) << each.text;
  }
}

TEST(Ensemble, RefusesWhatItWouldMisread) {
  for (const auto& each : std::vector<std::pair<const char*, const char*>>{
           {"", "no ZooKeeper server"},
           {" ;, /cdc", "no ZooKeeper server"},
           {":2181", "host:port"},
           {"a:", "host:port"},
           {"a:0", "host:port"},
           {"a:65536", "host:port"},
           {"zk://a:2181", "host:port"},
           {"a:1/cdc,b:2/cdc", "once after the last host"},
           {"a:1/cdc/..", "plain path"},
           {"a:1/one;b:2/two", "two chroots"},
       }) {
    EXPECT_THAT([&] { Ensemble::Parse(each.first); },
                testing::Fails(ErrorKind::kInvalid, each.second))
        << each.first;
  }
}

}  // namespace
}  // namespace millrace::coordinator
