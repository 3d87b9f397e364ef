#include "server/output/kafka/kafka_settings.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>

#include "base/owned.h"
#include "server/config/locations.h"
#include "server/config/reloading.h"

namespace millrace::output::kafka {
namespace {

// In these lists, a name that ends in a dot stands for all that start with it.

// These keys are ignored: retries are endless, the buffer bounds what is queued, records come as
// bytes with their partition, a store's content tells its type, and the rest tune a JVM.
constexpr auto kWithoutEffect =
    std::to_array<std::string_view>({"retries",
                                     "message.send.max.retries",
                                     "retry.backoff.max.ms",
                                     "max.in.flight",
                                     "max.in.flight.requests.per.connection",
                                     "buffer.memory",
                                     "linger.ms",
                                     "delivery.timeout.ms",
                                     "max.block.ms",
                                     "key.serializer",
                                     "value.serializer",
                                     "partitioner.",
                                     "client.dns.lookup",
                                     "metadata.max.idle.ms",
                                     "metadata.recovery.",
                                     "socket.connection.setup.timeout.max.ms",
                                     "metrics.",
                                     "metric.reporters",
                                     "enable.metrics.push",
                                     "kerberos.krb5.file",
                                     "kerberos.jaas.file",
                                     "ssl.truststore.type",
                                     "ssl.keystore.type",
                                     "ssl.protocol",
                                     "ssl.keymanager.algorithm",
                                     "ssl.trustmanager.algorithm"});

// ReadLogin and ReadStores read these.
constexpr auto kReadTogether = std::to_array<std::string_view>(
    {"sasl.jaas.config", "ssl.truststore.location", "ssl.truststore.password",
     "ssl.keystore.location", "ssl.keystore.password", "ssl.keystore.certificate.chain"});

// These go to librdkafka. Other keys are refused: some drop records, hide their fate or load code.
constexpr auto kPassedOn = std::to_array<std::string_view>({"bootstrap.servers",
                                                            "client.id",
                                                            "client.rack",
                                                            "batch.num.messages",
                                                            "compression.",
                                                            "request.timeout.ms",
                                                            "transaction.timeout.ms",
                                                            "retry.backoff.ms",
                                                            "reconnect.",
                                                            "connections.max.idle.ms",
                                                            "socket.",
                                                            "broker.address.",
                                                            "topic.metadata.",
                                                            "allow.auto.create.topics",
                                                            "security.protocol",
                                                            "sasl.",
                                                            "ssl.ca.",
                                                            "ssl.certificate.",
                                                            "ssl.key.",
                                                            "ssl.crl.location",
                                                            "ssl.cipher.suites",
                                                            "ssl.curves.list",
                                                            "ssl.sigalgs.list",
                                                            "ssl.endpoint.identification.algorithm",
                                                            "enable.ssl.certificate.verification"});

constexpr auto kOtherNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"send.buffer.bytes", "socket.send.buffer.bytes"},
    {"receive.buffer.bytes", "socket.receive.buffer.bytes"},
    {"metadata.max.age.ms", "topic.metadata.refresh.interval.ms"},
    {"ssl.truststore.certificates", "ssl.ca.pem"},
    {"ssl.keystore.key", "ssl.key.pem"},
    {"metadata.broker.list", "bootstrap.servers"},
    {"request.required.acks", "acks"},
    {"queue.buffering.max.ms", "linger.ms"},
    {"message.max.bytes", "max.request.size"},
    {"sasl.mechanisms", "sasl.mechanism"},
});

bool IsListed(const auto& list, std::string_view name) {
  return std::ranges::any_of(list, [&](std::string_view entry) {
    return entry.ends_with('.') ? name.starts_with(entry) : name == entry;
  });
}

std::string UsualName(std::string_view name) {
  for (const auto& [other, usual] : kOtherNames) {
    if (name == other) return std::string(usual);
  }
  return std::string(name);
}

// Refuses a value without showing it, since it may hold a secret whatever its key is called.
[[noreturn]] void RefuseUnseen(const config::Value& value, std::string_view problem) {
  config::Value{value.key, "", value.origin}.Refuse(problem);
}

// Java takes PEM whose lines a properties file has joined; OpenSSL needs the markers on their own.
std::string WithLineBreaks(std::string_view pem) {
  constexpr std::string_view kDashes = "-----";
  std::string lines;
  for (bool is_marker = false; !pem.empty(); is_marker = !is_marker) {
    std::string part(pem.substr(0, pem.find(kDashes)));
    pem.remove_prefix(std::min(pem.size(), part.size() + kDashes.size()));
    if (!is_marker) std::erase_if(part, [](unsigned char letter) { return letter <= ' '; });
    if (!part.empty()) lines += fmt::format("{0}{1}{0}\n", is_marker ? kDashes : "", part);
  }
  return lines;
}

void PassOn(Settings& settings, const std::string& name, const config::Value& value,
            const std::filesystem::path& folder) {
  std::string text = value.text;
  if (name.ends_with(".buffer.bytes") && text == "-1") text = "0";  // The system's default.
  if (name.ends_with(".pem") && !value.key.ends_with(".pem")) text = WithLineBreaks(text);
  if (name.ends_with(".location") || name.ends_with(".keytab"))
    text = config::ResolvePath(folder, text).string();
  const Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> trial(rd_kafka_conf_new());
  std::array<char, 512> problem{};
  const rd_kafka_conf_res_t result =
      rd_kafka_conf_set(trial.get(), name.c_str(), text.c_str(), problem.data(), problem.size());
  if (result == RD_KAFKA_CONF_UNKNOWN) RefuseUnseen(value, "librdkafka has no such key; remove it");
  if (result != RD_KAFKA_CONF_OK) {
    value.As([&](const std::string&) {
      Fail(ErrorKind::kInvalid, "librdkafka refuses it: {}", problem.data());
    });
  }
  settings.properties[name] = std::move(text);
}

// JaasLogin is the account in the value of Java's sasl.jaas.config.
struct JaasLogin {
  bool is_scram = false;  // Else PLAIN.
  std::string username;
  std::string password;
};

class JaasReader {
 public:
  explicit JaasReader(std::string_view text) : rest_(text) {}

  bool AtEnd() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
    return rest_.empty();
  }

  bool Take(char sign) {
    if (AtEnd() || rest_.front() != sign) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // Bare, or in either kind of quotes.
  std::string Word() {
    if (Take('"')) return UpTo('"');
    if (Take('\'')) return UpTo('\'');
    std::string word(rest_.substr(0, rest_.find_first_of(" \t\r\n=;\"'")));
    if (word.empty()) Refuse();
    rest_.remove_prefix(word.size());
    return word;
  }

  [[noreturn]] static void Refuse() {
    Fail(ErrorKind::kInvalid,
         R"(write one login module, as: <class> required username="..." password="...";)");
  }

 private:
  char Next() {
    if (rest_.empty()) Refuse();
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    return letter;
  }

  std::string UpTo(char quote) {
    std::string word;
    for (char letter = Next(); letter != quote; letter = Next())
      word += letter == '\\' ? Escaped() : letter;
    return word;
  }

  // By the rules of Java's StreamTokenizer.
  char Escaped() {
    const auto is_octal = [](char digit) { return digit >= '0' && digit <= '7'; };
    const char first = Next();
    if (!is_octal(first)) {
      const size_t control = std::string_view("abfnrtv").find(first);
      return control == std::string_view::npos ? first : "\a\b\f\n\r\t\v"[control];
    }
    int code = first - '0';
    for (int more = first <= '3' ? 2 : 1; more > 0 && !rest_.empty() && is_octal(rest_[0]); --more)
      code = code * 8 + (Next() - '0');
    return static_cast<char>(code);
  }

  std::string_view rest_;
};

// Reads `module flag name=value ...;`. Throws kInvalid, and never repeats its input.
JaasLogin ParseJaas(std::string_view text) {
  JaasReader reader(text);
  const std::string login_module = reader.Word();
  JaasLogin login{.is_scram = login_module.ends_with(".ScramLoginModule")};
  if (!login.is_scram && !login_module.ends_with(".PlainLoginModule")) {
    Fail(ErrorKind::kInvalid,
         "only PlainLoginModule and ScramLoginModule are supported; for others, set librdkafka's "
         "own kafka.sasl.kerberos.* or kafka.sasl.oauthbearer.* keys");
  }
  reader.Word();  // With one module, the control flag decides nothing.
  while (!reader.Take(';')) {
    const std::string name = reader.Word();
    if (!reader.Take('=')) JaasReader::Refuse();
    std::string value = reader.Word();
    if (name == "username") {
      login.username = std::move(value);
    } else if (name == "password") {
      login.password = std::move(value);
    } else if (name == "tokenauth" && value != "false") {
      Fail(ErrorKind::kInvalid, "delegation tokens are not supported; use an account");
    }
  }
  if (!reader.AtEnd() || login.username.empty() || login.password.empty()) JaasReader::Refuse();
  return login;
}

void ReadLogin(Settings& settings, const config::BrokerKeys& keys) {
  const config::Value jaas = keys["kafka.sasl.jaas.config"];
  if (jaas.text.empty()) return;
  JaasLogin login;
  try {
    login = ParseJaas(jaas.text);
  } catch (const Error& error) {
    RefuseUnseen(jaas, error.what());
  }
  if (settings.properties.try_emplace("sasl.mechanism", "PLAIN").second && login.is_scram)
    RefuseUnseen(jaas, "set kafka.sasl.mechanism to SCRAM-SHA-256 or SCRAM-SHA-512");
  settings.properties["sasl.username"] = login.username;
  settings.properties["sasl.password"] = login.password;
}

void ReadStores(Settings& settings, const config::BrokerKeys& keys) {
  if (!settings.properties.contains("ssl.ca.location") &&
      !settings.properties.contains("ssl.ca.pem"))
    settings.trusted_certificates = keys.trusted_certificates;
  keys["kafka.ssl.truststore.location"].As([&](const std::string& path) {
    if (path.empty()) return;
    settings.trusted_certificates = config::TrustStoreFile(
        config::ResolvePath(keys.folder, path), keys["kafka.ssl.truststore.password"].text);
  });
  settings.identity =
      net::KeyAndCertificates{WithLineBreaks(keys["kafka.ssl.keystore.certificate.chain"].text)};
  keys["kafka.ssl.keystore.location"].As([&](const std::string& path) {
    if (path.empty()) return;
    // Java opens the key of a PEM store with ssl.key.password.
    std::string password = keys["kafka.ssl.keystore.password"].text;
    if (password.empty()) password = keys["kafka.ssl.key.password"].text;
    settings.identity = config::KeyStoreFile(config::ResolvePath(keys.folder, path), password);
  });
}

void ReadKey(Settings& settings, const std::string& name, const config::Value& value,
             const std::filesystem::path& folder) {
  if (name == "max.request.size") {
    settings.request_bytes = ToNumber(value, 1024, 1'000'000'000);
  } else if (name == "batch.size") {
    // Canal ships Java's default, which would hold this producer back.
    if (value.text != "16384") settings.batch_bytes = ToNumber(value, 0, INT32_MAX);
  } else if (name == "transactional.id") {
    settings.id_prefix = value.text;
  } else if (name == "enable.idempotence") {
    settings.is_idempotent &= ToFlag(value, true);
  } else if (name == "acks") {
    if (value.text == "0") value.Refuse("nothing would be confirmed; use all");
    if (ToChoice(value, value.text, {"1", "all", "-1"}) != 0) return;
    settings.properties[name] = "1";
    settings.is_idempotent = false;
  } else if (name == "kerberos.enable") {
    if (!ToFlag(value, false)) return;
    value.Refuse(
        "Java's Kerberos login is not supported; remove it, and set kafka.security.protocol and "
        "librdkafka's own kafka.sasl.kerberos.principal and kafka.sasl.kerberos.keytab");
  } else if (name == "ssl.enabled.protocols") {
    if (value.text.find("TLSv1.2") == std::string::npos)
      value.Refuse("librdkafka cannot rule out TLSv1.2; remove it, and limit the brokers instead");
  } else if (IsListed(kWithoutEffect, name) || IsListed(kReadTogether, name)) {
    return;
  } else if (IsListed(kPassedOn, name)) {
    PassOn(settings, name, value, folder);
  } else {
    RefuseUnseen(value,
                 "this key is unknown, or could undermine delivery; remove it (docs/kafka.md lists "
                 "the keys)");
  }
}

}  // namespace

Settings ReadSettings(const config::BrokerKeys& keys) {
  constexpr std::string_view kPrefix = "kafka.";
  Settings settings{{{"client.id", "millrace"},
                     {"acks", "all"},
                     {"ssl.endpoint.identification.algorithm", "https"}}};
  for (const auto& [key, value] : keys.values) {
    if (key.starts_with(kPrefix))
      ReadKey(settings, UsualName(key.substr(kPrefix.size())), value, keys.folder);
  }
  ReadLogin(settings, keys);
  ReadStores(settings, keys);
  if (!settings.properties.contains("bootstrap.servers"))
    keys["kafka.bootstrap.servers"].Refuse("name a broker, as host:port");
  return settings;
}

}  // namespace millrace::output::kafka
