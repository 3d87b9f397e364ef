#include "server/config/keys.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace millrace::config {
namespace {

using enum Scope;
using enum Use;

// The first entry that matches a name counts. docs/configuration.md lists them all.
constexpr auto kKeys = std::to_array<Key>({
    {"canal.ip", kServer, kRead, ""},
    {"canal.port", kServer, kRead, "11111"},
    {"canal.metrics.pull.port", kServer, kRead, "11112"},
    {"canal.user", kServer, kRead, ""},
    {"canal.passwd", kServer, kRead, ""},
    {"canal.destinations", kServer, kRead, "example"},
    {"canal.destinations.expr", kServer, kRead, ""},
    {"canal.auto.scan", kServer, kRead, "false"},
    {"canal.auto.scan.interval", kServer, kRead, "5"},
    {"canal.conf", kServer, kRead, ""},
    {"canal.conf.dir", kServer, kRead, "../conf"},
    {"canal.serverMode", kServer, kRead, "tcp"},
    {"canal.withoutNetty", kServer, kRead, "false"},
    {"canal.zkServers", kServer, kRead, ""},
    {"canal.register.ip", kServer, kRead, ""},
    {"canal.admin.manager", kServer, kRead, ""},
    {"canal.instance.global.mode", kServer, kRead, "spring"},
    {"canal.instance.global.lazy", kServer, kRead, "false"},
    {"canal.instance.global.spring.xml", kServer, kRead, "classpath:spring/file-instance.xml"},
    {"db.semi", kServer, kRead, ""},
    {"millrace.connection.limit", kServer, kRead, "1024"},
    {"millrace.login.timeout", kServer, kRead, "10000"},
    {"millrace.passwordFile", kServer, kRead, ""},
    {"millrace.admin.passwordFile", kServer, kRead, ""},
    {"millrace.secrets.dir", kServer, kRead, "../conf/secrets"},
    {"millrace.tls.keyStore", kServer, kRead, ""},
    {"millrace.tls.keyStorePassword", kServer, kRead, ""},
    {"millrace.tls.ports", kServer, kRead, "client,http"},
    {"millrace.log.format", kServer, kRead, "text"},
    {"millrace.zookeeper.session.timeout", kServer, kRead, "6000"},
    {"millrace.zookeeper.user", kServer, kRead, ""},
    {"millrace.zookeeper.password", kServer, kRead, ""},
    {"millrace.zookeeper.private", kServer, kRead, "false"},
    {"millrace.node.name", kServer, kRead, ""},
    {"millrace.balance.period", kServer, kRead, "30000"},

    {"canal.admin.port", kServer, kIgnored, "11110"},
    {"canal.admin.user", kServer, kIgnored, "admin"},
    {"canal.admin.passwd", kServer, kIgnored, ""},
    {"canal.socketChannel", kServer, kIgnored, "bio"},
    {"appName", kServer, kIdle, ""},
    {"canal.id", kServer, kIdle, ""},
    {"canal.admin.register.auto", kServer, kIdle, ""},
    {"canal.admin.register.cluster", kServer, kIdle, ""},
    {"canal.admin.register.name", kServer, kIdle, ""},
    {"canal.instance.global.manager.address", kServer, kIdle, ""},

    {"canal.file.data.dir", kDestination, kRead, "../conf"},
    {"canal.file.flush.period", kDestination, kRead, "1000"},
    {"canal.zookeeper.flush.period", kDestination, kRead, "1000"},
    {"canal.auto.reset.latest.pos.mode", kDestination, kRead, "false"},
    {"canal.instance.master.address", kDestination, kRead, "127.0.0.1:3306"},
    {"canal.instance.master.journal.name", kDestination, kRead, ""},
    {"canal.instance.master.position", kDestination, kRead, ""},
    {"canal.instance.master.timestamp", kDestination, kRead, ""},
    {"canal.instance.master.gtid", kDestination, kRead, ""},
    {"canal.instance.master.sslMode", kDestination, kRead, ""},
    {"canal.instance.master.tlsVersions", kDestination, kRead, "TLSv1.2,TLSv1.3"},
    {"canal.instance.master.trustCertificateKeyStoreUrl", kDestination, kRead, ""},
    {"canal.instance.master.trustCertificateKeyStorePassword", kDestination, kRead, ""},
    {"canal.instance.master.clientCertificateKeyStoreUrl", kDestination, kRead, ""},
    {"canal.instance.master.clientCertificateKeyStorePassword", kDestination, kRead, ""},
    {"canal.instance.dbUsername", kDestination, kRead, "retl"},
    {"canal.instance.dbPassword", kDestination, kRead, "retl"},
    {"canal.instance.enableDruid", kDestination, kRead, "false"},
    {"canal.instance.pwdPublicKey", kDestination, kRead, ""},
    {"canal.instance.gtidon", kDestination, kRead, "false"},
    {"canal.instance.mysql.slaveId", kDestination, kRead, "0"},
    {"canal.instance.binlog.image", kDestination, kRead, ""},
    {"canal.instance.filter.regex", kDestination, kRead, R"(.*\..*)"},
    {"canal.instance.filter.black.regex", kDestination, kRead, ""},
    {"canal.instance.filter.field", kDestination, kRead, ""},
    {"canal.instance.filter.black.field", kDestination, kRead, ""},
    {"canal.instance.filter.query.dml", kDestination, kRead, "false"},
    {"canal.instance.filter.query.ddl", kDestination, kRead, "false"},
    {"canal.instance.filter.query.dcl", kDestination, kRead, "false"},
    {"canal.instance.filter.dml.insert", kDestination, kRead, "false"},
    {"canal.instance.filter.dml.update", kDestination, kRead, "false"},
    {"canal.instance.filter.dml.delete", kDestination, kRead, "false"},
    {"canal.instance.filter.rows", kDestination, kRead, "false"},
    {"canal.instance.filter.transaction.entry", kDestination, kRead, "false"},
    {"canal.instance.filter.table.error", kDestination, kRead, "false"},
    {"canal.instance.memory.buffer.size", kDestination, kRead, "16384"},
    {"canal.instance.memory.buffer.memunit", kDestination, kRead, "1024"},
    {"canal.instance.memory.batch.mode", kDestination, kRead, "MEMSIZE"},
    {"canal.instance.get.ddl.isolation", kDestination, kRead, "false"},
    {"canal.instance.tsdb.enable", kDestination, kRead, "true"},
    {"canal.instance.tsdb.dir", kDestination, kRead,
     "${canal.file.data.dir}/${canal.instance.destination}"},
    {"canal.instance.tsdb.url", kDestination, kRead, "jdbc:h2:${canal.instance.tsdb.dir}/h2"},
    {"canal.instance.tsdb.dbUsername", kDestination, kRead, ""},
    {"canal.instance.tsdb.dbPassword", kDestination, kRead, ""},
    {"canal.instance.tsdb.snapshot.interval", kDestination, kRead, "24"},
    {"canal.instance.tsdb.snapshot.expire", kDestination, kRead, "360"},
    {"canal.instance.standby.address", kDestination, kRead, ""},
    {"canal.instance.standby.sslMode", kDestination, kRead, ""},
    {"canal.instance.standby.tlsVersions", kDestination, kRead, "TLSv1.2,TLSv1.3"},
    {"canal.instance.standby.trustCertificateKeyStoreUrl", kDestination, kRead, ""},
    {"canal.instance.standby.trustCertificateKeyStorePassword", kDestination, kRead, ""},
    {"canal.instance.standby.clientCertificateKeyStoreUrl", kDestination, kRead, ""},
    {"canal.instance.standby.clientCertificateKeyStorePassword", kDestination, kRead, ""},
    {"canal.instance.fallbackIntervalInSeconds", kDestination, kRead, "60"},
    {"canal.instance.detecting.enable", kDestination, kRead, "false"},
    {"canal.instance.detecting.sql", kDestination, kRead, "select 1"},
    {"canal.instance.detecting.interval.time", kDestination, kRead, "5"},
    {"canal.instance.detecting.retry.threshold", kDestination, kRead, "3"},
    {"canal.instance.detecting.heartbeatHaEnable", kDestination, kRead, "false"},
    {"canal.instance.master1.address", kDestination, kRead, ""},
    {"canal.instance.master2.address", kDestination, kRead, ""},
    {"canal.instance.standby1.address", kDestination, kRead, ""},
    {"canal.instance.standby2.address", kDestination, kRead, ""},
    {"canal.instance.rds.instanceId", kDestination, kRead, ""},
    {"canal.instance.multi.stream.on", kDestination, kRead, "false"},
    {"millrace.instance.mask", kDestination, kRead, ""},
    {"millrace.instance.mask.secret", kDestination, kRead, ""},
    {"millrace.instance.mask.future", kDestination, kRead, ""},
    {"millrace.instance.snapshot", kDestination, kRead, "never"},
    {"millrace.instance.snapshot.rate", kDestination, kRead, "0"},
    {"millrace.instance.get.eager", kDestination, kRead, "false"},
    {"millrace.instance.timezone", kDestination, kRead, ""},
    {"millrace.instance.statement.text", kDestination, kRead, "false"},
    {"millrace.instance.dbPasswordFile", kDestination, kRead, ""},
    {"millrace.instance.tsdb.dbPasswordFile", kDestination, kRead, ""},
    {"millrace.instance.heartbeat.period", kDestination, kRead, "5000"},
    {"millrace.instance.consumer.idle.timeout", kDestination, kRead, "600000"},
    {"millrace.instance.schema.diff.period", kDestination, kRead, "3600000"},
    {"millrace.instance.consumer.limit", kDestination, kRead, "64"},

    {"millrace.output.*", kDestination, kRead, ""},
    {"canal.mq.topic", kDestination, kRead, ""},
    {"canal.mq.partition", kDestination, kRead, "0"},
    {"canal.mq.partitionsNum", kDestination, kRead, "1"},
    {"canal.mq.dynamicTopic", kDestination, kRead, ""},
    {"canal.mq.partitionHash", kDestination, kRead, ""},
    {"canal.mq.dynamicTopicPartitionNum", kDestination, kRead, ""},
    {"canal.mq.database.hash", kDestination, kRead, "true"},
    {"canal.mq.flatMessage", kDestination, kRead, "true"},
    {"canal.mq.canalBatchSize", kDestination, kRead, "50"},
    {"canal.instance.memory.rawEntry", kDestination, kRead, "true"},
    {"millrace.mq.fence", kDestination, kRead, "true"},
    {"millrace.mq.message.limit", kDestination, kRead, ""},
    {"millrace.mq.trustStore", kDestination, kRead, ""},
    {"millrace.mq.trustStorePassword", kDestination, kRead, ""},
    {"canal.aliyun.uid", kDestination, kRead, ""},
    {"canal.mq.servers", kDestination, kRead, ""},
    {"canal.mq.acks", kDestination, kRead, ""},
    {"canal.mq.compressionType", kDestination, kRead, ""},
    {"canal.mq.batchSize", kDestination, kRead, ""},
    {"canal.mq.lingerMs", kDestination, kRead, ""},
    {"canal.mq.maxRequestSize", kDestination, kRead, ""},
    {"canal.mq.kafka.*", kDestination, kRead, ""},
    {"kafka.*", kDestination, kRead, ""},
    {"rabbitmq.host", kDestination, kRead, ""},
    {"rabbitmq.virtual.host", kDestination, kRead, ""},
    {"rabbitmq.username", kDestination, kRead, ""},
    {"rabbitmq.password", kDestination, kRead, ""},
    {"rabbitmq.exchange", kDestination, kRead, ""},
    {"rabbitmq.queue", kDestination, kRead, ""},
    {"rabbitmq.routingKey", kDestination, kRead, ""},
    {"rabbitmq.deliveryMode", kDestination, kRead, ""},
    {"pulsarmq.serverUrl", kDestination, kRead, ""},
    {"pulsarmq.roleToken", kDestination, kRead, ""},
    {"pulsarmq.listenerName", kDestination, kRead, ""},
    {"pulsarmq.topicTenantPrefix", kDestination, kRead, ""},
    {"pulsarmq.adminServerUrl", kDestination, kRead, ""},
    {"pulsarmq.enableChunking", kDestination, kRead, ""},
    {"pulsarmq.compressionType", kDestination, kRead, ""},
    {"canal.mq.canalGetTimeout", kDestination, kIgnored, "100"},
    {"canal.mq.build.thread.size", kDestination, kIgnored, "8"},
    {"canal.mq.send.thread.size", kDestination, kIgnored, "30"},
    {"canal.mq.retries", kDestination, kIgnored, "0"},
    {"canal.mq.bufferMemory", kDestination, kIgnored, "33554432"},

    {"canal.instance.master.trustCertificateKeyStoreType", kDestination, kIgnored,
     "PKCS12|PEM|JKS"},
    {"canal.instance.master.clientCertificateKeyStoreType", kDestination, kIgnored,
     "PKCS12|PEM|JKS"},
    {"canal.instance.destination", kDestination, kIgnored, ""},
    {"canal.instance.defaultDatabaseName", kDestination, kIgnored, ""},
    {"canal.instance.connectionCharset", kDestination, kIgnored, "UTF-8|UTF8|UTF8MB4"},
    {"canal.instance.binlog.format", kDestination, kIgnored, "ROW,STATEMENT,MIXED|ROW"},
    {"canal.instance.network.receiveBufferSize", kDestination, kIgnored, "16384"},
    {"canal.instance.network.sendBufferSize", kDestination, kIgnored, "16384"},
    {"canal.instance.network.soTimeout", kDestination, kIgnored, "30"},
    {"canal.instance.filter.druid.ddl", kDestination, kIgnored, "true"},
    {"canal.instance.transaction.size", kDestination, kIgnored, "1024"},
    {"canal.instance.parser.parallel", kDestination, kIgnored, "true"},
    {"canal.instance.parser.parallelThreadSize", kDestination, kIgnored, ""},
    {"canal.instance.parser.parallelBufferSize", kDestination, kIgnored, "256"},
    {"canal.instance.tsdb.spring.xml", kDestination, kIgnored,
     "classpath:spring/tsdb/h2-tsdb.xml|classpath:spring/tsdb/mysql-tsdb.xml"},
    {"canal.instance.rds.accesskey", kDestination, kIdle, ""},
    {"canal.instance.rds.secretkey", kDestination, kIdle, ""},
    {"canal.instance.standby.*", kDestination, kIdle, ""},
    {"canal.instance.master1.*", kDestination, kIdle, ""},
    {"canal.instance.master2.*", kDestination, kIdle, ""},
    {"canal.instance.standby1.*", kDestination, kIdle, ""},
    {"canal.instance.standby2.*", kDestination, kIdle, ""},
    {"rocketmq.*", kDestination, kIdle, ""},
    {"canal.mq.producerGroup", kDestination, kIdle, ""},
    {"canal.mq.namespace", kDestination, kIdle, ""},
    {"canal.mq.enableDynamicQueuePartition", kDestination, kIdle, ""},
    {"canal.mq.accessChannel", kDestination, kIdle, ""},
    {"canal.aliyun.*", kDestination, kIdle, ""},
});

constexpr size_t kMaxShownKeyBytes = 100;
constexpr size_t kMaxWarnings = 100;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

// Ignoring a misspelt mask key would deliver the values that it is meant to hide.
void RefuseMisspeltMask(std::string_view name, const Property& property) {
  constexpr std::string_view kMaskKey = "millrace.instance.mask";
  const std::string lower = ToLower(name.substr(0, kMaxShownKeyBytes));
  if (property.value.empty()) return;
  if (lower == "canal.instance.mask" || lower == "millrace.mask" ||
      EditDistance(lower, kMaskKey) <= 2) {
    Fail(ErrorKind::kInvalid, "{}: this key masks nothing; write {}", property.origin, kMaskKey);
  }
}

std::string_view NearestKey(std::string_view name, size_t& distance) {
  std::string_view nearest;
  distance = SIZE_MAX;
  for (const Key& key : kKeys) {
    const size_t each = EditDistance(ToLower(name.substr(0, kMaxShownKeyBytes)), ToLower(key.name));
    if (each < distance) std::tie(distance, nearest) = std::pair(each, key.name);
  }
  return nearest;
}

std::string DescribeUnknown(std::string_view name, const Property& property) {
  constexpr std::string_view kKeyLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  const std::string_view shown =
      name.substr(0, std::min(name.find_first_not_of(kKeyLetters), kMaxShownKeyBytes));
  size_t least = 0;
  const std::string_view nearest = NearestKey(shown, least);
  // A line with a wrong separator, or the rest of a broken line, may hold a password in its "key".
  const bool may_hold_value = property.value.empty() || shown.find('.') == std::string_view::npos;
  if (shown != name || (may_hold_value && least > 2)) {
    return fmt::format("{}: a line that sets no known key is ignored; the nearest key is {}",
                       property.origin, nearest);
  }
  return fmt::format("{}: the unknown key {} is ignored; the nearest key is {}", property.origin,
                     shown, nearest);
}

// Like FindKey, but also finds canal.instance.<destination>.X as canal.instance.global.X.
const Key* FindKeyOf(std::string_view name, const std::vector<std::string>& destinations) {
  if (const Key* key = FindKey(name)) return key;
  for (const std::string& destination : destinations) {
    const std::string prefix = "canal.instance." + destination + ".";
    if (!name.starts_with(prefix)) continue;
    const Key* key = FindKey("canal.instance.global." + std::string(name.substr(prefix.size())));
    if (key != nullptr) return key;
  }
  return nullptr;
}

bool IsHarmless(const Key& key, std::string_view value) {
  const auto same_items = [&](std::string_view harmless) {
    return std::ranges::equal(SplitList(value, ','), SplitList(harmless, ','), EqualsIgnoringCase);
  };
  return value.empty() || std::ranges::any_of(SplitList(key.value, '|'), same_items);
}

}  // namespace

std::span<const Key> AllKeys() { return kKeys; }

const Key* FindKey(std::string_view name) {
  const auto* found = std::ranges::find_if(kKeys, [&](const Key& key) {
    return key.name.ends_with('*') ? name.starts_with(key.name.substr(0, key.name.size() - 1))
                                   : name == key.name;
  });
  return found == kKeys.end() ? nullptr : found;
}

std::string_view NearestKey(std::string_view name) {
  size_t distance = 0;
  return NearestKey(name, distance);
}

std::optional<OutputKey> SplitOutputKey(std::string_view key) {
  if (!key.starts_with(kOutputPrefix)) return std::nullopt;
  key.remove_prefix(kOutputPrefix.size());
  const size_t dot = std::min(key.find('.'), key.size());
  return OutputKey{key.substr(0, dot), key.substr(std::min(dot + 1, key.size()))};
}

bool NamesASecret(std::string_view name) {
  name = SplitOutputKey(name).value_or(OutputKey{"", name}).rest;
  constexpr std::array<std::string_view, 6> kHarmless = {"millrace.instance.dbPasswordFile",
                                                         "millrace.passwordFile",
                                                         "millrace.admin.passwordFile",
                                                         "millrace.secrets.dir",
                                                         "passwordFile",
                                                         "PWD"};
  if (std::ranges::count(kHarmless, name) > 0) return false;
  constexpr std::array kSigns = {
      "pass",      "pwd",  "secret",  "token",        "credential",
      "accesskey", "jaas", "key.pem", "keystore.key", "oauthbearer.config",
      "user.info"};
  const std::string lower = ToLower(name);
  return lower.ends_with("_key") || std::ranges::any_of(kSigns, [&](const char* sign) {
           return lower.find(sign) != std::string::npos;
         });
}

void CollectPlaceholderNames(std::string_view value, Names& names) {
  for (size_t at = value.find("${"); at != std::string_view::npos; at = value.find("${")) {
    value.remove_prefix(at + 2);
    names.emplace(value.substr(0, value.find_first_of(":}$")));
  }
}

std::vector<std::string> AuditKeys(const Properties& properties, Scope scope,
                                   const std::vector<std::string>& destinations,
                                   const Names& placeholders) {
  std::vector<std::string> warnings;
  for (const auto& [name, property] : properties) {
    const Key* key = FindKeyOf(name, destinations);
    if (key == nullptr) {
      if (placeholders.contains(name)) continue;
      RefuseMisspeltMask(name, property);
      warnings.push_back(DescribeUnknown(name, property));
    } else if (key->use == kIgnored && !IsHarmless(*key, property.value)) {
      warnings.push_back(fmt::format("{}: {} has no effect in Millrace", property.origin, name));
    } else if (key->use == kRead && key->scope == kServer && scope == kDestination) {
      warnings.push_back(fmt::format("{}: {} has no effect here; move it to canal.properties",
                                     property.origin, name));
    }
    if (warnings.size() == kMaxWarnings) {
      warnings.push_back(fmt::format("{}: further keys were not checked", property.origin));
      break;
    }
  }
  return warnings;
}

}  // namespace millrace::config
