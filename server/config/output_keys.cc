#include <algorithm>
#include <array>
#include <cctype>

#include <fmt/ranges.h>
#include "base/byte_reader.h"
#include "base/crypto.h"
#include "base/enum_names.h"
#include "base/text.h"
#include "coordinator/destination_record.h"
#include "server/config/key_readers.h"
#include "server/config/keys.h"
#include "server/config/locations.h"
#include "server/config/reloading.h"
#include "server/filter/table_filter.h"

namespace millrace::config {
namespace {

constexpr size_t kMostOutputs = 32;

struct BrokerType {
  std::string_view name;
  ServerMode mode;
  std::string_view address_key;
  std::string_view example;  // Of a URL.
};

constexpr auto kBrokerTypes = std::to_array<BrokerType>({
    {"kafka", ServerMode::kKafka, "kafka.bootstrap.servers", "kafka://host:9092"},
    {"rabbitmq", ServerMode::kRabbitMq, "rabbitmq.host", "amqp://host:5672"},
    {"pulsar", ServerMode::kPulsar, "pulsarmq.serverUrl", "pulsar://host:6650"},
});

constexpr auto kKeysOfAll =
    std::to_array<std::string_view>({"type", "url", "filter", "snapshot", "snapshot.rate",
                                     "clientId", "onBadRow", "trustStore", "trustStorePassword"});
constexpr auto kKeysOfCopies =
    std::to_array<std::string_view>({"password", "passwordFile", "map", "ddl", "workers", "group",
                                     "allowTriggers", "allowEmptyTarget", "allowExistingRows"});
// Each stands for the destination's key of that name after "canal.mq.", or after "millrace.mq.".
constexpr auto kCanalMqKeys = std::to_array<std::string_view>(
    {"topic", "dynamicTopic", "partition", "partitionsNum", "partitionHash",
     "dynamicTopicPartitionNum", "database.hash", "canalBatchSize"});
constexpr auto kOwnMqKeys =
    std::to_array<std::string_view>({"fence", "message.limit", "trustStore", "trustStorePassword"});

bool IsIn(const auto& list, std::string_view key) { return std::ranges::count(list, key) > 0; }

const BrokerType* FindBrokerType(std::string_view name) {
  const auto* found = std::ranges::find(kBrokerTypes, name, &BrokerType::name);
  return found != kBrokerTypes.end() ? found : nullptr;
}

// It is negative, since clients choose positive ids. It is stored, so this must never change.
int16_t ClientIdOf(const std::string& name) {
  constexpr int kIds = 32'000;
  return static_cast<int16_t>(-1 - static_cast<int>(ByteReader(Sha256(name)).U32() % kIds));
}

// OutputReader reads the keys of one output.
class OutputReader {
 public:
  OutputReader(const ValueReader& destination, const std::string& name,
               std::filesystem::path folder)
      : reader_(destination.Fresh()),
        folder_(std::move(folder)),
        output_{.name = name, .client_id = ClientIdOf(name)} {}

  // What has been read stays in output() if this throws.
  void Read(uint64_t default_rate) {
    const Value id = Text("clientId");
    const int16_t client_id = id.text.empty()
                                  ? output_.client_id
                                  : static_cast<int16_t>(ToNumber(id, INT16_MIN, INT16_MAX));
    output_ = OutputSettings::OfType(output_.name,
                                     Choice("type", {"kafka", "rabbitmq", "pulsar", "mysql"}, ""));
    output_.client_id = client_id;
    output_.has_chosen_id = !id.text.empty();
    ReadFilter();
    output_.takes_snapshot =
        Choice("snapshot", {"never", "initial"}, output_.copy ? "initial" : "never") == "initial";
    output_.snapshot_rate = Number("snapshot.rate", 0, INT32_MAX, default_rate);
    output_.sets_rows_aside = Choice("onBadRow", {"block", "setAside"}, "block") == "setAside";
    output_.copy ? ReadCopy(*output_.copy) : ReadBroker(*FindBrokerType(output_.type));
    output_.digest += reader_.digest();
  }

  const OutputSettings& output() const { return output_; }
  const ValueReader& reader() const { return reader_; }

 private:
  Value Text(std::string_view key, const std::string& otherwise = "") {
    return reader_.ReadOr(output_.key(key), otherwise);
  }

  std::string Choice(std::string_view key, const std::vector<std::string>& choices,
                     const char* otherwise) {
    const Value value = Text(key, otherwise);
    return choices[ToChoice(value, value.text, choices)];
  }

  uint32_t Number(std::string_view key, int64_t least, int64_t most, uint64_t otherwise) {
    return static_cast<uint32_t>(ToNumber(Text(key, std::to_string(otherwise)), least, most));
  }

  // The keys that are set, without the output's prefix.
  std::vector<std::string> Keys() const {
    std::vector<std::string> keys;
    for (const std::string& key : reader_.KeysStartingWith(output_.key("")))
      keys.emplace_back(SplitOutputKey(key)->rest);
    return keys;
  }

  // A misspelt filter would deliver more than was meant, so an unknown key is no mere warning.
  [[noreturn]] void RefuseKey(const std::string& key) const {
    Value{output_.key(key), "", reader_.OriginOf(output_.key(key))}.Refuse(fmt::format(
        "a {} output has no such key; it takes {}, {}", output_.type, fmt::join(kKeysOfAll, ", "),
        output_.copy ? fmt::format("{}", fmt::join(kKeysOfCopies, ", "))
                     : fmt::format("format, {}, fence, message.limit and the broker's own keys",
                                   fmt::join(kCanalMqKeys, ", "))));
  }

  // Canal has no such key, so a single backslash can mean what it does in a pattern.
  void ReadFilter() {
    Value filter = ReadNameList(reader_, output_.key("filter"));
    if (std::string typed = reader_.AsTyped(filter.key); !typed.empty())
      filter.text = std::move(typed);
    filter.As([](const std::string& text) { return filter::TablePatterns(text); });
    output_.filter = filter.text;
  }

  void ReadCopy(CopySettings& copy) {
    for (const std::string& key : Keys()) {
      if (!IsIn(kKeysOfAll, key) && !IsIn(kKeysOfCopies, key)) RefuseKey(key);
    }
    const Value url = Text("url");
    if (!ToLower(url.text).starts_with("mysql://")) url.Refuse("it must be mysql://user@host:port");
    copy.target = url.As(ParseSourceUrl);
    if (const Value file = Text("passwordFile"); !file.text.empty()) {
      copy.target.password = file.As(
          [&](const std::string& path) { return PasswordFile(ResolvePath(folder_, path)); });
    } else if (const Value password = Text("password"); !password.text.empty()) {
      copy.target.password = password.text;
    }
    if (const Value store = Text("trustStore"); !store.text.empty()) {
      const std::string password = Text("trustStorePassword").text;
      copy.target.tls.trusted_certificates = store.As([&](const std::string& path) {
        return TrustStoreFile(ResolveFileUrl(folder_, path), password);
      });
      if (ToLower(url.text).find("ssl-mode=") == std::string::npos)
        copy.target.tls.mode = TlsMode::kVerifyCa;
      if (copy.target.tls.mode != TlsMode::kVerifyCa &&
          copy.target.tls.mode != TlsMode::kVerifyIdentity)
        url.Refuse("its ssl-mode would ignore the trustStore; use VERIFY_CA or VERIFY_IDENTITY");
    }
    copy.mapping = Text("map").text;
    copy.ddl = Choice("ddl", {"lossless", "additive", "all"}, "lossless");
    copy.workers = Number("workers", 1, 256, copy.workers);
    copy.group = Number("group", 1, 10'000, copy.group);
    copy.allows_triggers = ToFlag(Text("allowTriggers", "false"), false);
    copy.allows_empty_target = ToFlag(Text("allowEmptyTarget", "false"), false);
    copy.allows_existing_rows = ToFlag(Text("allowExistingRows", "false"), false);
  }

  Property AddressOf(const BrokerType& type) const {
    Property url = reader_.Expanded(output_.key("url"));
    if (type.mode != ServerMode::kKafka) return url;
    constexpr std::string_view kScheme = "kafka://";
    if (url.value.starts_with(kScheme)) url.value.erase(0, kScheme.size());
    if (url.value.ends_with('/')) url.value.pop_back();
    if (url.value.empty() || url.value.find_first_of("/@?") != std::string::npos)
      reader_.Peek(url.shown_key)
          .Refuse("it must be kafka://host:port, with commas between several brokers");
    return url;
  }

  // The output's keys become those of canal.serverMode, in a layer above the destination's own.
  void ReadBroker(const BrokerType& type) {
    const std::string family = ToLower(NameOf(type.mode)) + ".";
    Properties own;
    for (const std::string& key : Keys()) {
      const std::string name = IsIn(kCanalMqKeys, key) ? "canal.mq." + key
                               : IsIn(kOwnMqKeys, key) ? "millrace.mq." + key
                               : key.starts_with(family) && FindKey(key) != nullptr ? key
                                                                                    : "";
      if (!name.empty()) own[name] = reader_.Expanded(output_.key(key));
      if (name.empty() && !IsIn(kKeysOfAll, key) && key != "format") RefuseKey(key);
    }
    const Value url = reader_.Peek(output_.key("url"));
    if (!url.text.empty()) own[std::string(type.address_key)] = AddressOf(type);
    if (const Value format = Text("format"); !format.text.empty()) {
      const bool is_flat = ToChoice(format, format.text, {"canal-json", "canal-protobuf"}) == 0;
      own["canal.mq.flatMessage"] = {is_flat ? "true" : "false", format.origin};
    }
    ValueReader layered = reader_.Fresh(&own);
    const auto lacks = [&layered](std::string_view key) { return layered.Peek(key).text.empty(); };
    if (lacks(type.address_key) && lacks("canal.mq.servers"))
      url.Refuse(fmt::format("name the broker, as {}", type.example));
    if (lacks("canal.mq.topic") && lacks("canal.mq.dynamicTopic") &&
        type.mode != ServerMode::kRabbitMq)
      reader_.Peek(output_.key("topic")).Refuse("name the topic to publish to");
    output_.mq = ReadMqSettings(layered, type.mode, folder_);
    output_.digest = layered.digest();
    reader_.Absorb(layered);
  }

  ValueReader reader_;
  const std::filesystem::path folder_;
  OutputSettings output_;
};

void RequireOwnIds(const std::map<std::string, OutputSettings>& outputs, bool mode_publishes) {
  std::map<int16_t, std::string> owners;
  if (mode_publishes) owners[coordinator::kCanalClientId] = "canal.serverMode";
  for (const auto& [name, output] : outputs) {
    const auto [owner, is_new] = owners.try_emplace(output.client_id, "the output " + name);
    if (is_new) continue;
    throw BadKey(output.key("clientId"),
                 fmt::format("{}: {} has the client id {} too; give one of them another",
                             output.key("clientId"), owner->second, output.client_id));
  }
}

}  // namespace

OutputSettings OutputSettings::OfType(std::string name, std::string type) {
  OutputSettings output{.name = std::move(name), .type = std::move(type)};
  if (const BrokerType* broker = FindBrokerType(output.type)) output.mq = MqSettings{broker->mode};
  if (output.type == "mysql") output.copy = CopySettings{};
  return output;
}

void CheckOutputName(std::string_view name) {
  constexpr size_t kMostBytes = 64;
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  };
  if (name.empty() || name.size() > kMostBytes ||
      std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
      !std::ranges::all_of(name, is_plain)) {
    Fail(ErrorKind::kInvalid,
         "an output's name starts with a letter, and has at most 64 letters, digits, dashes and "
         "underscores");
  }
}

std::map<std::string, OutputSettings> ReadOutputs(ValueReader& reader,
                                                  const DestinationSettings& settings,
                                                  const std::filesystem::path& folder,
                                                  BadOutputs bad) {
  std::map<std::string, OutputSettings> outputs;
  for (const std::string& key : reader.KeysStartingWith(kOutputPrefix)) {
    const OutputKey parts = *SplitOutputKey(key);
    const std::string name(parts.name);
    if (outputs.contains(name) && !parts.rest.empty()) continue;
    const Value place{key, "", reader.OriginOf(key)};
    place.As([&name](const std::string&) { CheckOutputName(name); });
    if (parts.rest.empty())
      place.Refuse("an output's keys are millrace.output.NAME.type and the like");
    if (outputs.size() == kMostOutputs) place.Refuse("a destination has at most 32 outputs");
    OutputReader one(reader, name, folder);
    std::string obstacle;
    try {
      one.Read(settings.snapshot_rate);
    } catch (const Error& error) {
      if (bad == BadOutputs::kRefuse) throw;
      obstacle = error.what();
    }
    (outputs[name] = one.output()).obstacle = obstacle;
    reader.Absorb(one.reader());
  }
  RequireOwnIds(outputs, settings.mq.has_value());
  return outputs;
}

}  // namespace millrace::config
