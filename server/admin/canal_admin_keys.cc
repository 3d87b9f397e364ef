#include "server/admin/canal_admin_keys.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/crypto.h"
#include "base/text.h"
#include "server/config/keys.h"
#include "server/config/managed.h"
#include "server/config/value_reader.h"

namespace millrace::admin {
namespace {

// CanalBroker is a value of canal.serverMode that has a type of output.
struct CanalBroker {
  std::string_view family;  // The mode in lower case, with which its own keys start.
  std::string_view type;
  std::string_view scheme;  // For an address that has none.
  std::string_view address_key;
};

constexpr auto kCanalBrokers = std::to_array<CanalBroker>({
    {"kafka", "kafka", "kafka://", "kafka.bootstrap.servers"},
    {"rabbitmq", "rabbitmq", "amqp://", "rabbitmq.host"},
    {"pulsarmq", "pulsar", "pulsar://", "pulsarmq.serverUrl"},
});
// Canal had it before 1.1.5, and it still wins over the address of Kafka and of RabbitMQ.
constexpr std::string_view kOldBrokerAddressKey = "canal.mq.servers";

// Canal reads all other keys of a broker from the server's text only.
constexpr auto kRoutingKeys = std::to_array<std::string_view>(
    {"canal.mq.topic", "canal.mq.dynamicTopic", "canal.mq.partition", "canal.mq.partitionsNum",
     "canal.mq.partitionHash", "canal.mq.dynamicTopicPartitionNum"});

// These tie a server to canal-admin, or say which instances it runs and how.
constexpr auto kReplacedPrefixes = std::to_array<std::string_view>(
    {"canal.admin.", "canal.instance.global.", "canal.destinations", "canal.auto.scan",
     "canal.conf", "canal.serverMode", "canal.withoutNetty"});

std::string CanalModeOf(const CanalServer& server) {
  const auto found = server.keys.find("canal.serverMode");
  const bool is_set = found != server.keys.end() && !found->second.value.empty();
  return is_set ? ToLower(found->second.value) : "tcp";
}

bool IsPlainLetter(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
}

// What is no key may be the rest of a broken line, and so a part of a password.
std::string ShownKey(const std::string& key, const config::Property& property) {
  const bool is_key = key.starts_with("canal.") || config::FindKey(key) != nullptr;
  return is_key && std::ranges::all_of(key, IsPlainLetter) ? key : "the line " + property.origin;
}

// A destination's name may have letters that a secret's may not.
std::string SecretNameOf(const std::string& destination, std::string_view key) {
  constexpr std::string_view kUsualPrefix = "canal.instance.";
  if (key.starts_with(kUsualPrefix)) key.remove_prefix(kUsualPrefix.size());
  const bool is_plain = std::ranges::all_of(destination, IsPlainLetter);
  return fmt::format("{}.{}", is_plain ? destination : ToHex(Sha256(destination)).substr(0, 12),
                     key);
}

class InstanceTranslator {
 public:
  InstanceTranslator(const CanalServer& server, const std::string& name, const std::string& text)
      : server_(server),
        name_(name),
        mode_(CanalModeOf(server)),
        instance_(config::ParseProperties(text, name + "/instance.properties")),
        // Unlike with files, the server's keys win.
        reader_({&server.keys, &instance_}, name),
        defaults_({}, name) {
    for (const config::Properties* keys : {&server.keys, &instance_}) {
      for (const auto& entry : *keys)
        config::CollectPlaceholderNames(entry.second.value, variables_);
    }
  }

  TranslatedInstance Translate() && {
    for (const auto& [key, property] : server_.keys) Take(key, property, result_.omitted_of_server);
    for (const auto& [key, property] : instance_) {
      const auto winner = server_.keys.find(key);
      if (winner == server_.keys.end()) {
        Take(key, property, result_.omitted);
      } else if (winner->second.value != property.value) {
        result_.omitted.by_reason["under canal-admin the server's text wins"].insert(
            ShownKey(key, property));
      }
    }
    if (mode_ != "tcp" && server_.own_mode == config::ServerMode::kTcp) AddOutput();
    return std::move(result_);
  }

 private:
  void Take(const std::string& key, const config::Property& property, OmittedKeys& omitted) {
    const config::Key* known = config::FindKey(key);
    if (known == nullptr && variables_.contains(key)) return;
    if (const char* reason = WhyOmitted(key, known)) {
      const bool says_nothing =
          known != nullptr && (property.value.empty() || property.value == known->value);
      if (!says_nothing) omitted.by_reason[reason].insert(ShownKey(key, property));
    } else if (config::WhyNotManaged(key)) {
      if (BelongsInServerFile(key, property)) {
        const bool is_secret = config::NamesASecret(key);
        const std::string shown = config::Value{.key = key, .text = property.value}.Shown();
        omitted.for_server_file.insert(key + " = " + (is_secret ? "******" : shown));
      }
    } else if (const config::Value value = Expand(key);
               // canal.properties has the defaults of this destination, and may differ.
               value.text != defaults_.Peek(key).text || server_.own_keys.contains(key) ||
               key == "canal.instance.master.address") {
      NoteSurprises(key, property);
      Store(key, value);
    }
  }

  const char* WhyOmitted(const std::string& key, const config::Key* known) const {
    const auto starts = [&key](std::string_view prefix) { return key.starts_with(prefix); };
    if (std::ranges::any_of(kReplacedPrefixes, starts)) return "the import replaces them";
    if (known == nullptr) return "Millrace does not know them";
    if (known->use != config::Use::kRead) return "they have no effect in Millrace";
    const auto* broker = std::ranges::find_if(
        kCanalBrokers, [&](const CanalBroker& each) { return starts(each.family); });
    if (broker == kCanalBrokers.end() && !starts("canal.mq.")) return nullptr;
    if (Broker() == nullptr || (broker != kCanalBrokers.end() && broker != Broker()))
      return "they are for a broker that is not used";
    if (!server_.keys.contains(key) && std::ranges::count(kRoutingKeys, key) == 0)
      return "Canal reads them only from the server's text";
    if (key.find("kafka.kerberos.") != std::string::npos && !UsesKerberos())
      return "Kerberos is off";
    return nullptr;
  }

  const CanalBroker* Broker() const {
    const auto* found = std::ranges::find(kCanalBrokers, mode_, &CanalBroker::family);
    return found == kCanalBrokers.end() ? nullptr : found;
  }

  bool UsesKerberos() const {
    return config::ToFlag(Expand("kafka.kerberos.enable"), false) ||
           config::ToFlag(Expand("canal.mq.kafka.kerberos.enable"), false);
  }

  bool BelongsInServerFile(const std::string& key, const config::Property& property) const {
    const auto own = server_.own_keys.find(key);
    if (own != server_.own_keys.end() && own->second.value == property.value) return false;
    if (property.value.empty()) return false;
    try {
      // An H2 file is of no use to Millrace, which has an embedded store of its own.
      const bool is_tsdb = key.starts_with("canal.instance.tsdb.db") || key.ends_with("tsdb.url");
      if (is_tsdb && reader_.Peek("canal.instance.tsdb.url").text.starts_with("jdbc:h2:"))
        return false;
      return reader_.Peek(key).text != defaults_.Peek(key).text;
    } catch (const Error&) {
      return true;  // There, its placeholders can read the environment.
    }
  }

  config::Value Expand(std::string_view key) const {
    try {
      return reader_.Peek(key);
    } catch (const Error&) {
      Fail(ErrorKind::kInvalid,
           "{} has a placeholder that the texts do not fill; set its variable in the file of "
           "--local",
           key);
    }
  }

  void NoteSurprises(const std::string& key, const config::Property& property) {
    config::Names names;
    config::CollectPlaceholderNames(property.value, names);
    if (!std::ranges::all_of(names, [&](const std::string& name) {
          return reader_.Has(name) || config::FindKey(name) != nullptr;
        })) {
      result_.notes.push_back(key +
                              " has taken a placeholder's default; if Canal's environment sets "
                              "that variable, it belongs in the file of --local");
    }
    if (!property.as_typed.empty())
      result_.notes.push_back(key + " has single backslashes, which are dropped, as in Canal");
  }

  void Store(const std::string& key, const config::Value& value) {
    const bool is_secret = config::NamesASecret(key) || value.Shown() != value.text;
    if (value.text.empty() || !(is_secret || config::NeedsSecretReference(key))) {
      if (value.text.find("${") != std::string::npos) value.Refuse("a definition cannot hold ${");
      result_.properties[key] = value.text;
      return;
    }
    const std::string secret = SecretNameOf(name_, key);
    // Canal trims passwords too.
    (is_secret ? result_.secrets : result_.files)[secret] = Trim(value.text);
    result_.properties[key] = "${secret:" + secret + "}";
  }

  // The keys of topics, partitions and the login stay the destination's, and are its defaults.
  void AddOutput() {
    const CanalBroker* broker = Broker();
    if (broker == nullptr) {
      result_.notes.push_back(fmt::format(
          "Millrace cannot publish in the mode {}, so it has no output; add one, or read it over "
          "TCP",
          mode_));
      return;
    }
    config::Value address = Expand(kOldBrokerAddressKey);
    if (address.text.empty() || broker->type == "pulsar") address = Expand(broker->address_key);
    if (address.text.empty()) address.Refuse("the server's text names no broker");
    if (address.text.find("://") == std::string::npos) address.text.insert(0, broker->scheme);
    for (const std::string_view key : {kOldBrokerAddressKey, broker->address_key}) {
      result_.properties.erase(std::string(key));
      result_.secrets.erase(SecretNameOf(name_, key));
    }
    const std::string prefix = fmt::format("millrace.output.{}.", broker->type);
    Store(prefix + "url", address);
    result_.properties[prefix + "type"] = broker->type;
    result_.properties[prefix + "clientId"] = "1001";
    result_.notes.push_back(fmt::format(
        "the output {} publishes as Canal did, from the cursor of client 1001", broker->type));
  }

  const CanalServer& server_;
  const std::string& name_;
  const std::string mode_;
  const config::Properties instance_;
  const config::ValueReader reader_;
  const config::ValueReader defaults_;
  config::Names variables_;  // What placeholders refer to.
  TranslatedInstance result_;
};

}  // namespace

void RequireFittingMode(const CanalServer& server) {
  const std::string own_mode(NameOf(server.own_mode));
  if (server.own_mode == config::ServerMode::kTcp || ToLower(own_mode) == CanalModeOf(server))
    return;
  Fail(ErrorKind::kInvalid,
       "canal.serverMode is {} here and {} in canal-admin; remove it from canal.properties",
       own_mode, CanalModeOf(server));
}

TranslatedInstance TranslateInstance(const CanalServer& server, const std::string& name,
                                     const std::string& text) {
  return InstanceTranslator(server, name, text).Translate();
}

}  // namespace millrace::admin
