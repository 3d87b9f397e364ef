#include "server/config/configuration.h"

#include <gtest/gtest.h>

#include <fstream>

#include "base/text.h"
#include "server/config/keys.h"
#include "server/config/reloading.h"
#include "tests/support/expect_error.h"
#include "tests/support/temp_folder.h"

namespace millrace::config {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using testing::Fails;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
constexpr ErrorKind kInvalid = ErrorKind::kInvalid;
constexpr std::string_view kHash = "e3619321c1a937c46a0d8bd1dac39f93b27d4458";

template <typename Settings>
std::string Shown(const Loaded<Settings>& loaded, std::string_view key) {
  for (const EffectiveValue& value : loaded.values) {
    if (value.key == key)
      return value.value + " from " + fs::path(value.origin).filename().string();
  }
  return "not listed";
}

class ConfFolder : public ::testing::Test {
 protected:
  void Write(const fs::path& name, std::string_view text) const {
    fs::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name, std::ios::binary) << text;
  }
  Configuration Open() const { return {folder_, overrides_, environment_}; }
  Configuration Server(std::string_view text) const {
    Write("canal.properties", text);
    return Open();
  }
  Loaded<DestinationSettings> Example(std::string_view text) const {
    Write("example/instance.properties", text);
    return Open().LoadDestination("example");
  }

  testing::TempFolder home_;
  fs::path folder_ = home_.path() / "etc";
  Variables overrides_;
  Variables environment_;
};

TEST_F(ConfFolder, TakesAPasswordFromAVariableLiterally) {
  environment_["DB"] = "a${b}c \n";
  EXPECT_EQ(Example("canal.instance.dbPassword=${DB}").settings.source.password.Get(), "a${b}c ");
}

TEST(ShippedFiles, LoadWithoutWarnings) {
  const fs::path folder = fs::path(MILLRACE_TEST_DATA) / "conf";
  const Configuration configuration(folder / "", {}, {});
  EXPECT_THAT(configuration.server().warnings, IsEmpty());
  EXPECT_TRUE(configuration.server().settings.auto_scan);
  EXPECT_THAT(configuration.DestinationNames(), ElementsAre("example"));
  const auto [settings, values, warnings] = configuration.LoadDestination("example");
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(settings.source.user, "canal");
  EXPECT_EQ(settings.source.password.Get(), "canal");
  EXPECT_THAT(settings.source.allowed_row_images, ElementsAre("FULL", "MINIMAL", "NOBLOB"));
  EXPECT_EQ(settings.filter.tables, R"(.*\..*)");
  EXPECT_EQ(settings.filter.black_tables, R"(mysql\.slave_.*)");
  EXPECT_FALSE(settings.start.gtids || settings.start.offset || settings.start.timestamp_ms);
  EXPECT_EQ(settings.data_folder, folder / "example");
  EXPECT_EQ(settings.history.file, folder / "example/schema-history.db");
}

TEST(Manual, NamesEveryKey) {
  const std::string manual = ReadFile(MILLRACE_TEST_DATA "/../../docs/configuration.md") +
                             ReadFile(MILLRACE_TEST_DATA "/../../docs/brokers.md");
  for (const Key& key : AllKeys()) {
    EXPECT_TRUE(manual.find(fmt::format("`{}`", key.name)) != std::string::npos) << key.name;
  }
}

TEST_F(ConfFolder, OneFileWithAddressAndAccountIsEnough) {
  for (const char* name : {"canal.properties", "example/instance.properties"}) {
    fs::remove_all(folder_);
    Write(name, "canal.instance.master.address=db:3307\ncanal.instance.dbUsername=me");
    const Configuration configuration = Open();
    EXPECT_THAT(configuration.server().warnings, IsEmpty());
    EXPECT_THAT(configuration.DestinationNames(), ElementsAre("example"));
    const auto [settings, values, warnings] = configuration.LoadDestination("example");
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_EQ(settings.source.host, "db");
    EXPECT_EQ(settings.source.port, 3307);
    EXPECT_EQ(settings.source.user, "me");
    EXPECT_EQ(settings.history.file, folder_ / "example/schema-history.db");
  }
}

TEST_F(ConfFolder, DefaultsAreThoseOfTheSettings) {
  const auto fields = [](const ServerSettings& server, const DestinationSettings& d) {
    return std::tuple(server.port, server.auto_scan, server.scan_interval, server.max_connections,
                      server.login_timeout, d.source.host, d.source.port, d.source.heartbeat,
                      d.source.tls.mode, d.filter.tables, d.buffer.entries, d.buffer.unit_bytes,
                      d.lazy, d.flush_period, d.consumer_idle, d.max_consumers);
  };
  const DestinationSettings example = Example("canal.instance.memory.buffer.size=").settings;
  EXPECT_EQ(fields(Open().server().settings, example), fields({}, {}));
}

TEST_F(ConfFolder, TheWrongFolderIsAnError) {
  EXPECT_THAT([&] { Open(); }, Fails(kInvalid, "cannot read the configuration folder"));
  Write("conf/canal.properties", "");
  EXPECT_THAT([&] { Open(); }, Fails(kInvalid, "holds no canal.properties"));
  environment_["canal.instance.master.address"] = "db";
  EXPECT_EQ(Open().LoadDestination("example").settings.source.host, "db");
}

TEST_F(ConfFolder, LayersHaveCanalsPrecedence) {
  const std::string key = "canal.instance.filter.regex";
  Server("\n" + key + "=shared");
  EXPECT_EQ(Shown(Example(""), key), "shared from canal.properties:2");
  EXPECT_EQ(Shown(Example(key + "="), key), " from instance.properties:1");
  environment_[key] = " a\\.b ";
  EXPECT_EQ(Shown(Example(key + "=own"), key), "a\\.b from environment");
  overrides_[key] = "${NAME}";
  environment_["NAME"] = "x";
  EXPECT_EQ(Shown(Example(key + "=own"), key), "x from command line");

  environment_["canal.port"] = "";
  EXPECT_EQ(Server("canal.port=0").server().settings.port, 0);
  EXPECT_EQ(Shown(Server("canal.port=").server(), "canal.port"), "11111 from default");
  Write("other.properties", "canal.port=7");
  overrides_["canal.conf"] = "classpath:other.properties";
  EXPECT_EQ(Server("canal.port=1").server().settings.port, 7);
}

TEST_F(ConfFolder, ListensOnLoopbackUnlessToldOtherwise) {
  const ServerSettings open = Server("canal.ip=").server().settings;
  EXPECT_EQ(open.bind_address, "127.0.0.1");
  EXPECT_TRUE(open.loopback_by_default);
  EXPECT_FALSE(Server("canal.ip=0.0.0.0").server().settings.loopback_by_default);
  const ServerSettings guarded =
      Server(fmt::format("canal.user=me\ncanal.passwd=*{}", kHash)).server().settings;
  EXPECT_EQ(guarded.bind_address, "");
  EXPECT_EQ(guarded.user, "me");
  EXPECT_EQ(ToHex(guarded.password_hash.Get()), kHash);
}

TEST_F(ConfFolder, EachDestinationKeyReachesItsSetting) {
  Server(
      "canal.instance.global.lazy=true\ncanal.instance.eager.lazy=false\ncanal.destinations="
      "example,eager");
  const auto [s, values, warnings] = Example(R"(
      canal.instance.master.address = [::1]:13306
      canal.instance.master.journal.name = bin.000002
      canal.instance.master.position = 5000000000
      canal.instance.master.timestamp = 1700000000000
      canal.instance.master.gtid = 868CE294-0510-11f2-a19f-02fc00000001:1-5
      canal.instance.master.sslMode = required
      canal.instance.master.tlsVersions = tlsv1.3 ,
      canal.instance.gtidon = ON
      canal.instance.mysql.slaveId = 4294967295
      canal.instance.binlog.image = full , noblob
      canal.instance.filter.field = a.b:c
      canal.instance.filter.black.field = d.e:f
      canal.instance.memory.buffer.size = 1000
      canal.instance.memory.buffer.memunit = 10
      canal.instance.memory.batch.mode = ITEMSIZE
      canal.instance.get.ddl.isolation = 1
      canal.file.flush.period = 1
      millrace.instance.timezone = +08:00
      millrace.instance.statement.text = yes
      millrace.instance.heartbeat.period = 2
      millrace.instance.consumer.idle.timeout = 3
      millrace.instance.consumer.limit = 4)");
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(std::tie(s.name, s.source.host, s.source.port, s.source.replica_id),
            std::tuple("example", "::1", 13306, 4294967295));
  EXPECT_EQ(std::tie(s.start.file, s.start.offset, s.start.timestamp_ms),
            std::tuple("bin.000002", 5000000000U, 1700000000000));
  EXPECT_EQ(s.start.gtids.value().ToString(), "868ce294-0510-11f2-a19f-02fc00000001:1-5");
  EXPECT_EQ(s.source.tls.mode, TlsMode::kRequired);
  EXPECT_THAT(s.source.tls.versions, ElementsAre("TLSv1.3"));
  EXPECT_THAT(s.source.allowed_row_images, ElementsAre("FULL", "NOBLOB"));
  EXPECT_EQ(std::tie(s.filter.columns, s.filter.black_columns, s.time_zone),
            std::tuple("a.b:c", "d.e:f", "+08:00"));
  EXPECT_EQ(std::tie(s.buffer.entries, s.buffer.unit_bytes, s.max_consumers),
            std::tuple(1000U, 10U, 4U));
  EXPECT_EQ(std::tie(s.flush_period, s.source.heartbeat, s.consumer_idle),
            std::tuple(1ms, 2ms, 3ms));
  EXPECT_TRUE(s.show_gtids && s.buffer.count_entries && s.buffer.isolate_ddl && s.lazy &&
              s.source.statements_as_text);
  EXPECT_THAT(Open().server().warnings, IsEmpty());
  EXPECT_FALSE(Open().LoadDestination("eager").settings.lazy);
}

TEST_F(ConfFolder, EachEventFilterDropsOnlyItsOwn) {
  const Variables cases = {{"query.dml", "1000000"},  {"query.ddl", "0100000"},
                           {"query.dcl", "0010000"},  {"dml.insert", "0001000"},
                           {"dml.update", "0000100"}, {"dml.delete", "0000010"},
                           {"rows", "0001110"},       {"transaction.entry", "0000001"}};
  for (const auto& [key, expected] : cases) {
    const filter::FilterSettings f =
        Example("canal.instance.filter." + key + "=true").settings.filter;
    EXPECT_EQ(fmt::format("{:d}{:d}{:d}{:d}{:d}{:d}{:d}", f.drop_query_dml, f.drop_query_ddl,
                          f.drop_query_dcl, f.drop_inserts, f.drop_updates, f.drop_deletes,
                          f.drop_transaction_markers),
              expected);
  }
}

TEST_F(ConfFolder, PathsStartWhereCanalsDo) {
  const auto data = [&](const std::string& path) {
    return Example("canal.file.data.dir=" + path).settings.data_folder;
  };
  EXPECT_EQ(data("../conf/"), folder_ / "example");
  EXPECT_EQ(data("./../conf/state"), folder_ / "state/example");
  EXPECT_EQ(data("../confidential"), home_.path() / "confidential/example");
  EXPECT_EQ(data("state"), home_.path() / "bin/state/example");
  EXPECT_EQ(data("/var/lib/millrace"), "/var/lib/millrace/example");
  const auto history = [&](const std::string& line) { return Example(line).settings.history.file; };
  EXPECT_EQ(history("canal.file.data.dir=/d"), "/d/example/schema-history.db");
  EXPECT_EQ(history("canal.instance.tsdb.url=jdbc:h2:file:/h/db;A=/b"), "/h/schema-history.db");
  EXPECT_EQ(history("canal.instance.tsdb.url=jdbc:h2:mem:x"),
            folder_ / "example/schema-history.db");
}

TEST_F(ConfFolder, TheScanFollowsTheFolders) {
  for (const std::string name : {"b", "a", "z", "spring", "..data"})
    Write(name + "/instance.properties", "");
  Write("metrics/dashboard.json", "");
  EXPECT_THAT(Server("").server().warnings, ElementsAre(HasSubstr("folders are not served")));
  EXPECT_THAT(Server("canal.destinations= z , gone,z,").DestinationNames(),
              ElementsAre("z", "gone"));
  EXPECT_THAT(Open().LoadDestination("gone").warnings, ElementsAre(HasSubstr("there is no")));
  EXPECT_THAT(Server("canal.destinations=").DestinationNames(), IsEmpty());
  EXPECT_THAT(Server("canal.destinations.expr=db{9-11},x").DestinationNames(),
              ElementsAre("db9", "db10", "db11", "x"));

  const Configuration scanning = Server("canal.destinations=z,gone\ncanal.auto.scan=yes");
  EXPECT_THAT(scanning.server().warnings, ElementsAre(HasSubstr("gone does not run")));
  EXPECT_THAT(scanning.DestinationNames(), ElementsAre("z", "a", "b"));
  fs::rename(folder_ / "a", folder_ / "c");
  EXPECT_THAT(scanning.DestinationNames(), ElementsAre("z", "b", "c"));
  EXPECT_THAT([&] { scanning.LoadDestination("a"); }, Fails(kInvalid, "a/instance.properties"));
  fs::remove_all(folder_);
  EXPECT_THAT([&] { scanning.DestinationNames(); }, Fails(kInvalid, "cannot read"));
}

TEST_F(ConfFolder, DestinationNamesStayInsideTheFolder) {
  const Configuration configuration = Server("");
  for (const char* name : {"", ".", "..", "../x", "/x", "a/b", "a\\b", "a\nb", "a;b"}) {
    EXPECT_THAT([&] { configuration.LoadDestination(name); }, Fails(kInvalid, "one folder"))
        << name;
  }
}

TEST_F(ConfFolder, RefusalsNameTheKeyAndItsLine) {
  for (const std::string line :
       {"canal.port = 65536", "canal.user = me", "canal.auto.scan = ture",
        "canal.serverMode = rocketMQ", "canal.serverMode = udp", "canal.zkServers = zk:2181",
        "canal.admin.manager = admin:8089", "canal.withoutNetty = true", "db.semi = 1",
        "canal.instance.global.mode = manager",
        "canal.instance.global.spring.xml = classpath:spring/default-instance.xml",
        "canal.instance.global.spring.xml = classpath:spring/group-instance.xml",
        "canal.instance.global.spring.xml = classpath:spring/my-file-instance.xml",
        "canal.destinations = a,../b", "canal.destinations.expr = a{3-1}",
        "canal.destinations.expr = a{0-4294967295}", "millrace.connection.limit = 0"}) {
    EXPECT_THAT([&] { Server(line); },
                AllOf(Fails(kInvalid, line), Fails(kInvalid, "canal.properties:1)")));
  }
  Server("canal.instance.example.spring.xml = group-instance.xml");
  EXPECT_THAT([&] { Example(""); }, Fails(kInvalid, "group instances"));
  Server("");
  for (const std::string setting :
       {"standby.address = db2:0", "master2.address = db2:3306", "rds.instanceId = rm-1",
        "multi.stream.on = true", "tsdb.url = jdbc:postgresql://db/tsdb",
        "tsdb.url = jdbc:mysql://db:3306", "tsdb.url = jdbc:mysql://a:1,b:2/tsdb",
        "master.address = db:0", "master.address = a:1,b:2", "master.address = db:3306 # main",
        "master.address = ::1", "master.position = 4", "master.gtid = x",
        "master.timestamp = 2024-01-01", "master.sslMode = on", "binlog.image = FULL,ALL",
        "memory.buffer.size = 16k"}) {
    const std::string line = "canal.instance." + setting;
    EXPECT_THAT([&] { Example(line); },
                AllOf(Fails(kInvalid, line), Fails(kInvalid, "instance.properties:1)")));
  }
  EXPECT_THAT([&] { Example("canal.file.data.dir="); }, Fails(kInvalid, "it is empty"));
  EXPECT_THAT([&] { Example(std::string(5 << 20, '#')); }, Fails(kInvalid, "limit of 4 MiB"));
}

TEST_F(ConfFolder, AJdbcUrlChoosesTheSharedHistory) {
  const auto shared = [&](const std::string& options) {
    return *Example(
                "canal.instance.tsdb.dbUsername=u\ncanal.instance.tsdb.dbPassword=p\n"
                "canal.instance.tsdb.url=jdbc:mysql://db:3307/canal%20tsdb" +
                options)
                .settings.history.shared;
  };
  EXPECT_EQ(shared("").ToString(), "db:3307/canal tsdb");
  EXPECT_EQ(shared("?useUnicode=true").server.password.Get(), "p");
  EXPECT_EQ(shared("?user=v&password=a%26b").server.password.Get(), "a&b");
  for (const auto& [options, mode] : std::map<std::string, TlsMode>{
           {"", TlsMode::kPreferred},
           {"?useUnicode=true&amp;useSSL=false", TlsMode::kDisabled},
           {"?useSSL=true", TlsMode::kRequired},
           {"?useSSL=true&verifyServerCertificate=true", TlsMode::kVerifyCa},
           {"?useSSL=false&sslMode=VERIFY_IDENTITY", TlsMode::kVerifyIdentity}}) {
    EXPECT_EQ(shared(options).server.tls.mode, mode) << options;
  }
  EXPECT_THAT([&] { Example("canal.instance.tsdb.url=jdbc:mysql://db/x"); },
              Fails(kInvalid, "needs an account"));
}

TEST_F(ConfFolder, KeysWithoutEffectAreWarnedOf) {
  for (const std::string key :
       {"canal.instance.filter.table.error=true", "canal.auto.reset.latest.pos.mode=true",
        "canal.instance.tsdb.enable=false", "canal.instance.connectionCharset=GBK", "canal.port=1",
        "canal.instance.master.trustCertificateKeyStoreUrl=file:/ca.p12"}) {
    EXPECT_THAT(Example(key).warnings, ElementsAre(AllOf(HasSubstr(key.substr(0, key.find('='))),
                                                         HasSubstr("no effect"))));
  }
  EXPECT_THAT(Example("canal.instance.master.timestamp=1700000000").warnings,
              ElementsAre(HasSubstr("1970")));
  EXPECT_THAT(Server("canal.instance.global.spring.xml=classpath:spring/memory-instance.xml")
                  .server()
                  .warnings,
              ElementsAre(HasSubstr("stored all the same")));
  EXPECT_THAT(Server("canal.conf.dir=/elsewhere").server().warnings,
              ElementsAre(HasSubstr("all the same")));
  EXPECT_THAT(
      Server("kafka.acks=1\ncanal.instance.binlog.format=row, statement ,mixed").server().warnings,
      IsEmpty());
}

TEST_F(ConfFolder, AnUnknownKeyNamesTheNearest) {
  EXPECT_THAT(
      Example("canal.instance.filter.regexp=a\ncanal.instance.dbUsername=${me}\nme=x").warnings,
      ElementsAre(HasSubstr(":1: the unknown key canal.instance.filter.regexp is ignored; "
                            "the nearest key is canal.instance.filter.regex")));
  environment_ = {{"PATH", "/bin"}, {"canal.servermode", "kafka"}};
  EXPECT_THAT(Server("me=used by the example").server().warnings,
              ElementsAre(HasSubstr("nearest key is canal.serverMode")));
}

TEST_F(ConfFolder, SecretsAreNeverShown) {
  environment_["X"] = "hunter2";
  const auto loaded = Example(
      "canal.instance.dbPassword=${X}\ncanal.instance.tsdb.dbPassword=hunter2\nhunter2\n"
      "canal.instance.dbPassword：hunter2\ncanal.instance.dbPasswordhunter2\n"
      "canal.instance.tsdb.url=jdbc:h2:mem:x;PASSWORD=hunter2");
  EXPECT_EQ(loaded.settings.source.password.Get(), "hunter2");
  EXPECT_EQ(Shown(loaded, "canal.instance.dbPassword"), "****** from instance.properties:1");
  EXPECT_THAT(loaded.warnings,
              AllOf(::testing::SizeIs(4), ::testing::Each(Not(HasSubstr("hunter2")))));
  for (const EffectiveValue& value : loaded.values)
    EXPECT_THAT(value.value, Not(HasSubstr("hunter2")));

  const auto fails_discreetly = ::testing::ThrowsMessage<Error>(Not(HasSubstr("hunter2")));
  environment_["DB_PASSWORD"] = "hunter2";
  for (const char* line : {"canal.instance.master.address=mysql://me:hunter2@db:3306",
                           "canal.instance.tsdb.url=jdbc:mysql://db?password=hunter2",
                           "millrace.instance.dbPasswordFile=${DB_PASSWORD}",
                           "canal.instance.master.gtid=${DB_PASSWORD}"}) {
    EXPECT_THAT([&] { Example(line); }, fails_discreetly) << line;
  }
  EXPECT_THAT([&] { Server("canal.passwd=hunter2"); }, fails_discreetly);
}

TEST_F(ConfFolder, APasswordFileIsTakenLiterally) {
  Write("password", "\xef\xbb\xbf p\\${w} \r\n");
  EXPECT_EQ(
      Example(
          "canal.instance.dbPassword=${UNSET}\nmillrace.instance.dbPasswordFile=../conf/password")
          .settings.source.password.Get(),
      " p\\${w} ");
  EXPECT_THAT([&] { PasswordFile(folder_ / "none"); }, Fails(kInvalid, "none: No such file"));
}

TEST_F(ConfFolder, TlsIsPreferredUnlessTheHostIsLoopback) {
  const auto mode = [this](const std::string& keys) {
    return Example("canal.instance.master.address=" + keys).settings.source.tls.mode;
  };
  for (const char* host : {"127.0.0.1", "127.8.9.1:3307", "LocalHost", "[::1]:3306"}) {
    EXPECT_EQ(mode(host), TlsMode::kDisabled) << host;
  }
  for (const char* host : {"db", "192.0.2.1", "127.0.0.1.example.com", "[2001:db8::1]:3306"}) {
    EXPECT_EQ(mode(host), TlsMode::kPreferred) << host;
  }
  EXPECT_EQ(mode("db\ncanal.instance.master.sslMode="), TlsMode::kPreferred);
  EXPECT_EQ(mode("db\ncanal.instance.master.sslMode=DISABLED"), TlsMode::kDisabled);
}

TEST_F(ConfFolder, AStandbyFollowsItsOwnHostUnlessAModeIsSet) {
  const auto modes = [this](const std::string& keys) {
    const DestinationSettings settings =
        Example("canal.instance.standby.address=db,127.0.0.2\n" + keys).settings;
    return std::pair(settings.failover.standbys.at(0).tls.mode,
                     settings.failover.standbys.at(1).tls.mode);
  };
  using enum TlsMode;
  EXPECT_EQ(modes(""), std::pair(kPreferred, kDisabled));
  EXPECT_EQ(modes("canal.instance.master.sslMode=REQUIRED"), std::pair(kRequired, kRequired));
  EXPECT_EQ(modes("canal.instance.standby.sslMode=DISABLED"), std::pair(kDisabled, kDisabled));
}

TEST_F(ConfFolder, KeyStoresStayUnreadWithoutAMode) {
  const auto loaded = Example(
      "canal.instance.master.address=db\n"
      "canal.instance.master.trustCertificateKeyStoreUrl=file:/left/over.jks");
  EXPECT_EQ(loaded.settings.source.tls.mode, TlsMode::kPreferred);
  EXPECT_THAT(loaded.warnings, ElementsAre(HasSubstr("sslMode is not set")));
}

TEST_F(ConfFolder, APasswordFollowsItsFileAndKeepsTheLastGoodValue) {
  Write("password", "first");
  const DestinationSettings settings =
      Example(
          "millrace.instance.dbPasswordFile=../conf/password\n"
          "millrace.instance.tsdb.dbPasswordFile=../conf/password\n"
          "canal.instance.tsdb.url=jdbc:mysql://db/history?user=u&password=other")
          .settings;
  const auto passwords = [&settings] {
    return settings.source.password.Get() + " " + settings.history.shared->server.password.Get();
  };
  EXPECT_EQ(passwords(), "first first");
  Write("password", "again");
  EXPECT_EQ(passwords(), "again again");
  Write("password", "two\nlines");
  EXPECT_EQ(passwords(), "again again");
  Write("password", "");
  EXPECT_EQ(passwords(), "again again");
  fs::remove(folder_ / "password");
  EXPECT_EQ(passwords(), "again again");
  Write("password", "third");
  EXPECT_EQ(passwords(), "third third");
}

TEST_F(ConfFolder, AnEmptiedPasswordFileDoesNotOpenThePorts) {
  Write("password", "first");
  const ServerSettings settings =
      Server("millrace.passwordFile=../conf/password").server().settings;
  const std::string hash = settings.password_hash.Get();
  Write("password", "");
  EXPECT_EQ(settings.password_hash.Get(), hash);
}

TEST(PasswordFile, APipeIsReadOnce) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const FileDescriptor output(ends[0]);
  WriteAll(FileDescriptor(ends[1]), "piped\n", "a pipe");
  const auto password = PasswordFile("/proc/self/fd/" + std::to_string(output.get()));
  EXPECT_EQ(password.Get(), "piped");
}

TEST(SourceUrl, HasDefaultsAndEscapes) {
  const MysqlSettings plain = ParseSourceUrl("mysql://root@db");
  EXPECT_EQ(std::tuple(plain.user, plain.password.Get(), plain.host, plain.port, plain.tls.mode),
            std::tuple("root", "", "db", 3306, TlsMode::kPreferred));
  const MysqlSettings full = ParseSourceUrl("mysql://m%3Ae:p@ss:%2F+@[::1]:1/?ssl-mode=disabled");
  EXPECT_EQ(std::tuple(full.user, full.password.Get(), full.host, full.port, full.tls.mode),
            std::tuple("m:e", "p@ss:/+", "::1", 1, TlsMode::kDisabled));
}

TEST(SourceUrl, ErrorsDoNotRepeatIt) {
  for (const char* url :
       {"me:hunter2@db", "mysql://me:hunter2", "mysql://:hunter2@db", "mysql://me:hunter2@",
        "mysql://me:hunter2@db:x", "mysql://me:hunter2%@db", "mysql://me:hunter2@db/shop",
        "mysql://me:a@hunter2?@db", "mysql://me@db?password=hunter2",
        "mysql://me@db?ssl-mode=hunter2"}) {
    EXPECT_THAT([&] { ParseSourceUrl(url); },
                ::testing::ThrowsMessage<Error>(Not(HasSubstr("hunter2"))))
        << url;
  }
}

}  // namespace
}  // namespace millrace::config
