#include "server/config/managed.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "server/config/keys.h"
#include "server/config/secrets.h"

namespace millrace::config {
namespace {

constexpr const char* kManagedOrigin = "the definition";
constexpr std::string_view kReferenceStart = "${secret:";
constexpr size_t kMostDefinitionBytes = size_t{128} * 1024;

std::string_view WithoutOutput(std::string_view key) {
  return SplitOutputKey(key).value_or(OutputKey{"", key}).rest;
}

bool StartsWithAny(std::string_view key, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [key](auto prefix) { return key.starts_with(prefix); });
}

bool NamesAFile(std::string_view key) {
  constexpr std::array<std::string_view, 6> kEnds = {"keystoreurl", "passwordfile", "truststore",
                                                     ".location",   ".keytab",      ".file"};
  const std::string lower = ToLower(WithoutOutput(key));
  return std::ranges::any_of(kEnds, [&lower](auto end) { return lower.ends_with(end); });
}

// The secret's name, if the value is one reference and nothing else.
std::optional<std::string_view> WholeReference(std::string_view value) {
  if (!value.starts_with(kReferenceStart) || value.find('}') != value.size() - 1)
    return std::nullopt;
  return value.substr(kReferenceStart.size(), value.size() - kReferenceStart.size() - 1);
}

// Any other key could show its secret in an error, or take a path from it.
bool MayHoldReference(std::string_view key, const ManagedProperties& definition) {
  if (NeedsSecretReference(key) || WithoutOutput(key) == "rabbitmq.host") return true;
  const std::optional<OutputKey> output = SplitOutputKey(key);
  if (!output || output->rest != "url") return false;
  const auto type = definition.find(fmt::format("{}{}.type", kOutputPrefix, output->name));
  return type != definition.end() && type->second == "rabbitmq";
}

void RequireNoSecret(std::string_view key, const std::string& value,
                     const ManagedProperties& definition) {
  if (WholeReference(value) && MayHoldReference(key, definition)) return;
  if (NeedsSecretReference(key) && !value.empty()) {
    Fail(ErrorKind::kInvalid,
         "a stored definition holds no secret and no path; put the {} in the folder "
         "millrace.secrets.dir, and write ${{secret:NAME}}",
         NamesAFile(key) ? "file" : "secret");
  }
  if (value.find("${") != std::string::npos) {
    Fail(ErrorKind::kInvalid,
         "the only placeholder that the admin API takes is ${{secret:NAME}}, as the whole value of "
         "a key for a secret or a file");
  }
  const std::string_view name = WithoutOutput(key);
  if (!name.ends_with("url") && !name.ends_with("Url") && !name.ends_with("host") &&
      !name.ends_with("servers"))
    return;
  const size_t scheme = value.find("://");
  const size_t colon = value.find(':', scheme == std::string::npos ? 0 : scheme + 1);
  if (const size_t at_sign = value.rfind('@');
      at_sign != std::string::npos && colon < at_sign && colon + 1 < at_sign) {
    Fail(ErrorKind::kInvalid,
         "a stored definition holds no password; take it out of the URL, and give it as "
         "${{secret:NAME}} in the key for the password");
  }
  if (ToLower(value).find("ssl-ca=") != std::string::npos)
    Fail(ErrorKind::kInvalid, "a stored definition holds no path; give the output a trustStore");
}

bool ChoosesSource(std::string_view key) {
  return key == "canal.instance.master.address" || key == "canal.instance.standby.address";
}

bool ChoosesBroker(std::string_view key) {
  const std::string lower = ToLower(WithoutOutput(key));
  return lower.ends_with("servers") || lower.ends_with("broker.list") || lower == "rabbitmq.host" ||
         (lower.ends_with("url") && !NamesAFile(key));
}

constexpr std::string_view kTypedSuffix = " as typed";

bool DecidesDelivery(std::string_view key) {
  const std::string_view rest = WithoutOutput(key);
  if (NeedsSecretReference(key) || rest.ends_with("snapshot.rate")) return false;
  if (StartsWithAny(rest, {"rabbitmq.virtual.host", "rabbitmq.exchange", "rabbitmq.queue",
                           "rabbitmq.routingKey", "pulsarmq.topicTenantPrefix"})) {
    return true;
  }
  if (rest != key)
    return !StartsWithAny(rest, {"url", "workers", "group", "kafka.", "rabbitmq.", "pulsarmq."});
  return StartsWithAny(key, {"canal.instance.filter.", "millrace.instance.mask",
                             "canal.instance.gtidon", "millrace.instance.statement.text",
                             "millrace.instance.timezone", "canal.mq.topic", "canal.mq.partition",
                             "canal.mq.dynamicTopic", "canal.mq.database.hash",
                             "canal.mq.flatMessage", "canal.instance.memory.rawEntry"}) ||
         key == "millrace.instance.snapshot";
}

}  // namespace

ManagedProperties DefiningDefaults(const ValueReader& node) {
  ManagedProperties values;
  for (const std::string& key : node.KeysStartingWith("")) {
    if (FindKey(key) == nullptr || !DecidesDelivery(key)) continue;
    const Property property = node.Expanded(key);
    if (property.is_secret) continue;
    values[key] = property.value;
    if (!property.as_typed.empty()) values[key + std::string(kTypedSuffix)] = property.as_typed;
  }
  return values;
}

void ReplaceDefiningDefaults(const ManagedProperties& values, Properties& defaults) {
  std::erase_if(defaults, [](const auto& each) {
    return DecidesDelivery(each.first) && !each.second.is_secret;
  });
  for (const auto& [key, value] : values) {
    if (key.ends_with(kTypedSuffix)) continue;
    const auto typed = values.find(key + std::string(kTypedSuffix));
    defaults[key] = {value, "the cluster's definition", typed != values.end() ? typed->second : "",
                     true};
  }
}

std::optional<std::string> WhyNotManaged(std::string_view key) {
  const Key* known = FindKey(key);
  if (known == nullptr)
    return fmt::format("there is no such key; the nearest is {}", NearestKey(key));
  if (known->scope == Scope::kServer ||
      StartsWithAny(key, {"canal.file.", "canal.instance.tsdb.", "millrace.instance.tsdb."}))
    return "it belongs to the node; set it in canal.properties";
  // librdkafka puts these into a shell command.
  if (WithoutOutput(key).starts_with("kafka.sasl.kerberos."))
    return "Kerberos can be set up only in the node's files";
  return std::nullopt;
}

bool NeedsSecretReference(std::string_view key) { return NamesASecret(key) || NamesAFile(key); }

Properties LayerOf(const ManagedProperties& definition,
                   const std::filesystem::path& secrets_folder) {
  Properties layer;
  size_t bytes = 0;
  for (const auto& entry : definition) {
    const std::string& key = entry.first;
    const std::string& value = entry.second;
    const Value place{key, "", kManagedOrigin};
    if (bytes += key.size() + value.size(); bytes > kMostDefinitionBytes)
      place.Refuse("with it, the definition has over 128 KiB");
    if (const auto reason = WhyNotManaged(key)) place.Refuse(*reason);
    if (std::ranges::any_of(key + value,
                            [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; }))
      place.Refuse("it holds a control character");
    place.As([&](const std::string&) {
      RequireNoSecret(key, value, definition);
      const std::optional<std::string_view> name = WholeReference(value);
      std::error_code absent;
      const bool exists =
          name && std::filesystem::exists(PathOfSecret(secrets_folder, *name), absent);
      // An error names the host, so a password must not pass for one.
      if (exists && !NeedsSecretReference(key) &&
          !ReadSecret(secrets_folder, *name).starts_with("amqp"))
        Fail(ErrorKind::kInvalid, "that secret is no amqp:// or amqps:// URL");
    });
    const std::optional<std::string_view> secret = WholeReference(value);
    // MySQL's passwords are read as files, so that a new one counts for the next connection.
    const std::string name =
        !secret                              ? key
        : key == "canal.instance.dbPassword" ? "millrace.instance.dbPasswordFile"
        : SplitOutputKey(key) && WithoutOutput(key) == "password" ? key + "File"
                                                                  : key;
    if (secret && NamesAFile(name)) {
      layer[name] = {.value = PathOfSecret(secrets_folder, *secret).string(),
                     .origin = kManagedOrigin,
                     .is_expanded = true,
                     .shown_key = key};
    } else {
      layer.try_emplace(name, Property{value, kManagedOrigin});
    }
  }
  return layer;
}

void RequireSecrets(const ManagedProperties& definition,
                    const std::filesystem::path& secrets_folder) {
  const std::vector<std::string> names = ListSecrets(secrets_folder);
  for (const auto& [key, value] : definition) {
    const std::optional<std::string_view> name = WholeReference(value);
    if (!name || std::ranges::count(names, *name) > 0) continue;
    Value{key, "", kManagedOrigin}.Refuse(
        fmt::format("this node has no secret {0}; put it in {1}, which on a single node PUT "
                    "/api/v1/secrets/{0} does",
                    *name, (secrets_folder / *name).string()));
  }
}

Properties DefaultsFor(const ManagedProperties& definition, const ValueReader& node) {
  const auto sets = [&definition](const auto& is_wanted) {
    return std::ranges::any_of(definition, [&](const auto& each) { return is_wanted(each.first); });
  };
  const bool chooses_source = sets(ChoosesSource);
  const bool chooses_broker = sets(ChoosesBroker);
  Properties defaults;
  for (const std::string& key : node.KeysStartingWith("")) {
    const Key* known = FindKey(key);
    if (known == nullptr || known->scope != Scope::kDestination || known->use != Use::kRead)
      continue;
    if (definition.contains(key)) continue;
    const std::optional<OutputKey> output = SplitOutputKey(key);
    const auto is_of_output = [&](std::string_view other) {
      return SplitOutputKey(other) && SplitOutputKey(other)->name == output->name;
    };
    const bool goes_elsewhere =
        output ? sets(is_of_output) || sets([](std::string_view other) {
                   return !SplitOutputKey(other) && ChoosesBroker(other);
                 })
        : StartsWithAny(key, {"kafka.", "rabbitmq.", "pulsarmq.", "canal.mq."})
            ? chooses_broker
            : chooses_source &&
                  StartsWithAny(key,
                                {"canal.instance.dbPassword", "millrace.instance.dbPassword",
                                 "canal.instance.master.client", "canal.instance.standby.client"});
    // A trust store is no credential.
    const bool is_credential =
        (NeedsSecretReference(key) || WithoutOutput(key).starts_with("kafka.sasl.kerberos.")) &&
        ToLower(key).find("truststore") == std::string::npos &&
        key.find(".ca.") == std::string::npos;
    if (goes_elsewhere && is_credential) continue;
    Property property = node.Expanded(key);
    if (!goes_elsewhere || !property.is_secret || NamesASecret(key))
      defaults[key] = std::move(property);
  }
  return defaults;
}

}  // namespace millrace::config
