#include <algorithm>
#include <optional>

#include "base/text.h"
#include "server/config/key_readers.h"
#include "server/config/key_store.h"
#include "server/config/locations.h"
#include "server/config/reloading.h"

namespace millrace::config {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;

void RefuseIfSet(const ValueReader& reader, std::string_view key, std::string_view problem) {
  if (const Value value = reader.Peek(key); !value.text.empty()) value.Refuse(problem);
}

void RefuseWhatIsNotSupported(const ValueReader& reader) {
  for (const std::string member : {"master1", "master2", "standby1", "standby2"}) {
    RefuseIfSet(reader, "canal.instance." + member + ".address",
                "group instances are not supported; give each source a destination of its own");
  }
  RefuseIfSet(reader, "canal.instance.rds.instanceId",
              "RDS binlog archives are not supported; remove this key to read the live binlog");
  if (const Value streams = reader.Peek("canal.instance.multi.stream.on"); ToFlag(streams, false)) {
    streams.Refuse("the multi-stream binlog of PolarDB-X is not supported; set it to false");
  }
}

void WarnOfLossySwitches(ValueReader& reader) {
  if (const Value drop = reader.Peek("canal.instance.filter.table.error"); ToFlag(drop, false)) {
    reader.Warn(drop,
                "it has no effect: rows that cannot be decoded stop the stream; to leave a table "
                "out, use canal.instance.filter.black.regex");
  }
  if (const Value jump = reader.Peek("canal.auto.reset.latest.pos.mode"); ToFlag(jump, false)) {
    reader.Warn(jump, "it has no effect: a missing binlog stops the stream and is never skipped");
  }
}

net::Reloadable<std::string> ReadPassword(ValueReader& reader, const fs::path& folder) {
  const Value file = reader.Read("millrace.instance.dbPasswordFile");
  const Value given = file.text.empty() ? reader.Read("canal.instance.dbPassword") : file;
  std::optional<std::string> druid_key;
  if (reader.Flag("canal.instance.enableDruid"))
    druid_key = reader.Read("canal.instance.pwdPublicKey").text;
  const auto decrypt = [druid_key](const std::string& password) {
    return druid_key ? DecryptDruidPassword(password, *druid_key) : password;
  };
  if (!file.text.empty()) {
    return file.As(
        [&](const std::string& path) { return PasswordFile(ResolvePath(folder, path), decrypt); });
  }
  try {
    return decrypt(given.text);
  } catch (const Error& error) {
    given.Refuse(error.what());
  }
}

// The items of a list, each in the spelling that `choices` has.
std::vector<std::string> ToChoices(const Value& value, const std::vector<std::string>& choices) {
  std::vector<std::string> items;
  for (const std::string_view item : SplitList(value.text, ',')) {
    items.push_back(choices[ToChoice(value, item, choices)]);
  }
  return items;
}

// If sslMode is not set, the mode depends on the host, and the key stores stay unread, as in Canal.
TlsSettings ReadTls(ValueReader& reader, const fs::path& folder, const std::string& prefix,
                    const std::string& host) {
  const Value mode = reader.Read(prefix + "sslMode");
  TlsSettings tls{.mode = mode.text.empty() ? DefaultTlsMode(host) : mode.As(ParseTlsMode)};
  if (mode.text.empty() || tls.mode != TlsMode::kDisabled) {
    const Value versions = reader.ReadOrDefault(prefix + "tlsVersions");
    tls.versions = ToChoices(versions, {"TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"});
    if (tls.versions.empty()) versions.Refuse("it must name a version, such as TLSv1.3");
  }
  if (mode.text.empty() || tls.mode == TlsMode::kDisabled) {
    for (const char* key : {"trustCertificateKeyStoreUrl", "clientCertificateKeyStoreUrl"}) {
      if (const Value store = reader.Peek(prefix + key); !store.text.empty()) {
        reader.Warn(store, fmt::format("it has no effect while {}sslMode is {}", prefix,
                                       mode.text.empty() ? "not set" : "DISABLED"));
      }
    }
    return tls;
  }
  const auto read_store = [&](const std::string& name, const auto& read) {
    const Value url = reader.Read(prefix + name + "CertificateKeyStoreUrl");
    const Value password = reader.Read(prefix + name + "CertificateKeyStorePassword");
    return url.As([&](const std::string& text) {
      return text.empty() ? decltype(read("", ""))()
                          : read(ResolveFileUrl(folder, text), password.text);
    });
  };
  tls.trusted_certificates = read_store("trust", TrustStoreFile);
  tls.identity = read_store("client", KeyStoreFile);
  return tls;
}

MysqlSettings ReadSource(ValueReader& reader, const fs::path& folder) {
  MysqlSettings source;
  reader.Read("canal.instance.master.address").As([&](const std::string& address) {
    ParseAddress(address, source);
  });
  source.user = reader.Read("canal.instance.dbUsername").text;
  source.password = ReadPassword(reader, folder);
  source.tls = ReadTls(reader, folder, "canal.instance.master.", source.host);
  source.replica_id = static_cast<uint32_t>(
      std::max<int64_t>(0, reader.Number("canal.instance.mysql.slaveId", INT32_MIN, UINT32_MAX)));
  source.heartbeat =
      milliseconds(reader.Number("millrace.instance.heartbeat.period", 1, 3'600'000));
  source.allowed_row_images =
      ToChoices(reader.Read("canal.instance.binlog.image"), {"FULL", "MINIMAL", "NOBLOB"});
  source.statements_as_text = reader.Flag("millrace.instance.statement.text");
  return source;
}

std::vector<MysqlSettings> ReadStandbys(ValueReader& reader, const fs::path& folder,
                                        const MysqlSettings& master) {
  const std::string prefix = "canal.instance.standby.";
  const Value list = reader.Read(prefix + "address");
  if (list.text.empty()) return {};
  MysqlSettings standby = master;
  // A standby without an sslMode inherits the master's TLS settings, so a switch never drops them.
  const bool has_own_mode = !reader.Peek(prefix + "sslMode").text.empty();
  if (has_own_mode) standby.tls = ReadTls(reader, folder, prefix, "");
  const bool follows_host =
      !has_own_mode && reader.Peek("canal.instance.master.sslMode").text.empty();
  std::vector<MysqlSettings> standbys;
  for (const std::string_view address : SplitList(list.text, ',')) {
    standby.port = MysqlSettings().port;
    list.As([&](const std::string&) { ParseAddress(address, standby); });
    if (follows_host) standby.tls.mode = DefaultTlsMode(standby.host);
    if (standby.address() == master.address() || std::ranges::count(standbys, standby) > 0) {
      list.Refuse("it names a server twice, or the one of canal.instance.master.address");
    }
    standbys.push_back(standby);
  }
  return standbys;
}

FailoverSettings ReadFailover(ValueReader& reader, const fs::path& folder,
                              const MysqlSettings& master) {
  const std::string prefix = "canal.instance.detecting.";
  FailoverSettings failover{ReadStandbys(reader, folder, master), reader.Flag(prefix + "enable")};
  if (failover.probes) {
    failover.switches = reader.Flag(prefix + "heartbeatHaEnable") && !failover.standbys.empty();
    failover.probe_sql = reader.ReadOrDefault(prefix + "sql").text;
    failover.probe_period = std::chrono::seconds(reader.Number(prefix + "interval.time", 1, 86400));
    failover.tolerated_failures =
        static_cast<int>(reader.Number(prefix + "retry.threshold", 0, 1'000'000));
  }
  if (failover.standbys.empty()) return failover;
  failover.rewind =
      std::chrono::seconds(reader.Number("canal.instance.fallbackIntervalInSeconds", 0, INT32_MAX));
  if (!failover.switches) {
    reader.Warn(reader.Peek("canal.instance.standby.address"),
                "it is never switched to, unless canal.instance.detecting.enable and "
                "canal.instance.detecting.heartbeatHaEnable are on");
  }
  return failover;
}

// Canal takes a number that is not positive as unset.
std::optional<int64_t> ToPositive(const Value& value) {
  const int64_t number = value.text.empty() ? 0 : ToNumber(value, -1, INT64_MAX);
  return number > 0 ? std::optional(number) : std::nullopt;
}

StartSettings ReadStart(ValueReader& reader) {
  StartSettings start;
  if (const Value gtids = reader.Read("canal.instance.master.gtid"); !gtids.text.empty()) {
    start.gtids = gtids.As(GtidSet::Parse);
  }
  start.file = reader.Read("canal.instance.master.journal.name").text;
  const Value offset = reader.Read("canal.instance.master.position");
  start.offset = ToPositive(offset);
  if (start.offset && start.file.empty()) {
    offset.Refuse("an offset needs its file; set canal.instance.master.journal.name too");
  }
  const Value time = reader.Read("canal.instance.master.timestamp");
  start.timestamp_ms = ToPositive(time);
  if (start.timestamp_ms >= 1'000'000'000 && start.timestamp_ms < 10'000'000'000) {
    reader.Warn(time, "it counts milliseconds, so this is in 1970; for seconds, add 000");
  }
  return start;
}

BufferSettings ReadBuffer(ValueReader& reader) {
  BufferSettings buffer;
  buffer.entries = reader.Number("canal.instance.memory.buffer.size", 1, 1 << 30);
  buffer.unit_bytes = reader.Number("canal.instance.memory.buffer.memunit", 1, 1 << 30);
  buffer.count_entries =
      reader.Choice("canal.instance.memory.batch.mode", {"MEMSIZE", "ITEMSIZE"}) == 1;
  buffer.isolate_ddl = reader.Flag("canal.instance.get.ddl.isolation");
  buffer.eager = reader.Flag("millrace.instance.get.eager");
  return buffer;
}

}  // namespace

void ReadStorage(ValueReader& reader, const fs::path& folder, DestinationSettings& settings) {
  // Falling back to another folder would look like a first start, and skip what was not read.
  const Value data_root = reader.Read("canal.file.data.dir");
  if (data_root.text.empty()) data_root.Refuse("it is empty; name a folder, or remove this key");
  settings.data_folder = ResolvePath(folder, data_root.text) / settings.name;
  settings.history = ReadHistorySettings(reader, folder, settings.data_folder);
}

DestinationSettings ReadDestinationSettings(ValueReader& reader, const std::string& name,
                                            const fs::path& folder, bool in_cluster) {
  RefuseWhatIsNotSupported(reader);
  WarnOfLossySwitches(reader);
  DestinationSettings settings{.name = name,
                               .source = ReadSource(reader, folder),
                               .start = ReadStart(reader),
                               .filter = ReadFilter(reader),
                               .buffer = ReadBuffer(reader)};
  settings.failover = ReadFailover(reader, folder, settings.source);
  settings.show_gtids = reader.Flag("canal.instance.gtidon");
  settings.time_zone = reader.Read("millrace.instance.timezone").text;
  ReadStorage(reader, folder, settings);
  if (in_cluster && !settings.history.shared) {
    reader.Peek("canal.instance.tsdb.url")
        .Refuse(
            "with canal.zkServers, all nodes need one schema history, or a standby would misname "
            "columns; set canal.instance.tsdb.url to a jdbc:mysql: URL, with "
            "canal.instance.tsdb.dbUsername and canal.instance.tsdb.dbPassword, and leave "
            "canal.instance.tsdb.enable on");
  }
  settings.flush_period = milliseconds(reader.Number(
      in_cluster ? "canal.zookeeper.flush.period" : "canal.file.flush.period", 1, INT32_MAX));
  settings.consumer_idle =
      milliseconds(reader.Number("millrace.instance.consumer.idle.timeout", 1, INT32_MAX));
  settings.max_consumers = reader.Number("millrace.instance.consumer.limit", 1, 65'536);
  settings.snapshot_rate = reader.Number("millrace.instance.snapshot.rate", 0, INT32_MAX);
  if (reader.Choice("millrace.instance.snapshot", {"never", "initial"}) == 1)
    settings.initial_snapshot = SnapshotRequest{.rate = settings.snapshot_rate};
  return settings;
}

}  // namespace millrace::config
