#include "server/config/value_reader.h"

#include <algorithm>
#include <utility>

#include "base/crypto.h"
#include "base/text.h"
#include "server/config/secrets.h"

namespace millrace::config {
namespace {

constexpr std::string_view kMask = "******";
constexpr size_t kNotFound = std::string_view::npos;
constexpr int kMaxDepth = 32;
// Counts all text that is looked at, since placeholders can multiply while expanding to nothing.
constexpr size_t kMaxExpansionBytes = size_t{4} << 20;
constexpr size_t kMaxQuotedBytes = 200;

Property DefaultOf(std::string_view name) {
  const Key* key = FindKey(name);
  return {key != nullptr && key->use == Use::kRead ? std::string(key->value) : "", "default"};
}

// The position of the first `wanted` that is outside all braces opened in `text`.
size_t FindOutsideBraces(std::string_view text, char wanted) {
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (depth == 0 && text[at] == wanted) return at;
    if (text[at] == '{') ++depth;
    if (text[at] == '}') --depth;
  }
  return kNotFound;
}

// Masks what follows "password=" and the like, and the account in "user:password@host".
std::string MaskUrl(std::string text) {
  for (size_t from = 0, equals = 0; (equals = text.find('=', from)) != kNotFound;
       from = equals + 1) {
    const std::string_view before = std::string_view(text).substr(from, equals - from);
    if (NamesASecret(before.substr(before.find_last_of("?&; /") + 1))) {
      const bool cuts_an_account = text.find('@', equals) != kNotFound;
      text.replace(equals + 1, kNotFound, kMask);
      if (cuts_an_account) return std::string(kMask);
      break;
    }
  }
  const size_t at_sign = text.rfind('@');
  if (at_sign == kNotFound || text.find(':') > at_sign) return text;
  const size_t slashes = text.find("://");
  const size_t start = slashes < at_sign ? slashes + 3 : 0;
  return text.replace(start, at_sign - start, kMask);
}

}  // namespace

std::string Value::Shown() const { return secrets.empty() ? MaskUrl(text) : std::string(kMask); }

std::string Value::Describe(std::string_view remark) const {
  const std::string shown = Shown();
  if (shown.empty() || shown == kMask || shown.size() > kMaxQuotedBytes) {
    return fmt::format("{} ({}): {}", key, origin, remark);
  }
  return fmt::format("{} = {} ({}): {}", key, shown, origin, remark);
}

void Value::Refuse(std::string_view problem) const { throw BadKey(key, Describe(problem)); }

std::string Value::WithoutSecrets(std::string message) const {
  for (const std::string& secret : secrets) {
    for (size_t at = message.find(secret); at != kNotFound;
         at = message.find(secret, at + kMask.size())) {
      message.replace(at, secret.size(), kMask);
    }
  }
  return message;
}

// The expansion of one value, by the rules of Spring's PropertyPlaceholderHelper.
class ValueReader::Expansion {
 public:
  Expansion(const ValueReader& reader, Value& value, bool as_typed)
      : reader_(reader), value_(value), as_typed_(as_typed) {}

  const std::string& TextOf(const Property& property) const {
    return as_typed_ && !property.as_typed.empty() ? property.as_typed : property.value;
  }

  std::string OfProperty(std::string_view name, const Property& property, int depth,
                         bool in_secret) {
    if (!property.is_expanded) return OfName(name, TextOf(property), depth, in_secret);
    Spend(property.value.size());
    if (property.is_secret) value_.secrets.push_back(property.value);
    return TextOf(property);
  }

 private:
  // The expanded `text` of the key or variable `name`.
  std::string OfName(std::string_view name, std::string_view text, int depth, bool in_secret) {
    const bool secret = NamesASecret(name) || reader_.secret_names_.contains(name);
    std::string expanded = OfText(text, depth, in_secret || secret);
    if (secret && !expanded.empty()) value_.secrets.push_back(expanded);
    return expanded;
  }

  std::string OfText(std::string_view text, int depth, bool in_secret) {
    if (depth > kMaxDepth) {
      Refuse("its placeholders refer to each other in a circle, or nest more than 32 deep");
    }
    Spend(text.size() + 1);
    std::string expanded;
    const size_t whole_size = text.size();
    for (size_t start = text.find("${"); start != kNotFound; start = text.find("${")) {
      const size_t length = FindOutsideBraces(text.substr(start + 2), '}');
      if (length == kNotFound) break;
      // Inside a password, what looks like a placeholder may be a part of the password.
      const bool may_name = !in_secret || length + 3 == whole_size;
      expanded += text.substr(0, start);
      expanded += OfPlaceholder(text.substr(start + 2, length), depth + 1, in_secret, may_name);
      text.remove_prefix(start + length + 3);
    }
    return expanded.append(text);
  }

  std::string OfPlaceholder(std::string_view inside, int depth, bool in_secret, bool may_name) {
    const size_t colon = FindOutsideBraces(inside, ':');
    const std::string_view written_name = inside.substr(0, colon);
    const std::string name = OfText(written_name, depth, in_secret);
    if (name == "canal.instance.destination" && !reader_.destination_.empty()) {
      Spend(reader_.destination_.size());
      return reader_.destination_;
    }
    if (const Property* property = reader_.Find(name)) {
      if (in_secret && property->origin == "environment") return OfSecretVariable(property->value);
      return OfProperty(name, *property, depth, in_secret);
    }
    if (name == "secret" && colon != kNotFound && !reader_.secrets_folder_.empty())
      return OfSecretFile(inside.substr(colon + 1));
    if (colon != kNotFound) return OfName(name, inside.substr(colon + 1), depth, in_secret);
    if (const Key* key = FindKey(name); key != nullptr && key->use == Use::kRead) {
      return OfName(name, key->value, depth, in_secret);
    }
    if (!may_name) {
      Refuse(
          "it holds a ${...} that is not set; set that, or put a password with these characters in "
          "an environment variable, and write ${VARIABLE} here");
    }
    Refuse(fmt::format("${{{0}}} is not set; set it in the environment, or write ${{{0}:default}}",
                       value_.secrets.empty() ? name : written_name));
  }

  // A secret from the environment is not expanded further, since nobody can add escapes to what a
  // secret store hands out. One that was made from a file ends in a line break, which is dropped.
  std::string OfSecretVariable(const std::string& text) {
    Spend(text.size());
    return text.substr(0, text.find_last_not_of("\r\n") + 1);
  }

  std::string OfSecretFile(std::string_view name) {
    std::string secret;
    try {
      secret = ReadSecret(reader_.secrets_folder_, name);
    } catch (const Error& error) {
      Refuse(error.what());
    }
    Spend(secret.size());
    if (!secret.empty()) value_.secrets.push_back(secret);
    return secret;
  }

  void Spend(size_t bytes) {
    spent_ += bytes;
    if (spent_ > kMaxExpansionBytes) Refuse("its placeholders expand to more than 4 MiB");
  }

  // The value has no text yet, so none is quoted.
  [[noreturn]] void Refuse(std::string_view problem) const { value_.Refuse(problem); }

  const ValueReader& reader_;
  Value& value_;
  const bool as_typed_;
  size_t spent_ = 0;
};

ValueReader::ValueReader(std::vector<const Properties*> layers, std::string destination,
                         std::filesystem::path secrets_folder)
    : layers_(std::move(layers)),
      destination_(std::move(destination)),
      secrets_folder_(std::move(secrets_folder)) {
  for (const Properties* layer : layers_) {
    for (const auto& [name, property] : *layer) {
      if (NamesASecret(name)) CollectPlaceholderNames(property.value, secret_names_);
    }
  }
}

ValueReader ValueReader::Fresh(const Properties* top) const {
  std::vector<const Properties*> layers = layers_;
  if (top != nullptr) layers.insert(layers.begin(), top);
  return {std::move(layers), destination_, secrets_folder_};
}

std::string ValueReader::digest() const { return Sha256(seen_); }

Property ValueReader::Expanded(std::string_view key) const {
  const Value value = Peek(key);
  return {.value = value.text,
          .origin = value.origin,
          .as_typed = AsTyped(key),
          .is_expanded = true,
          .is_secret = !value.secrets.empty(),
          .shown_key = value.key};
}

const Property* ValueReader::Find(std::string_view key) const {
  const Property* empty = nullptr;
  for (const Properties* layer : layers_) {
    const auto found = layer->find(key);
    if (found == layer->end()) continue;
    if (!destination_.empty() || !found->second.value.empty()) return &found->second;
    if (empty == nullptr) empty = &found->second;
  }
  return empty;
}

Names ValueReader::KeysStartingWith(std::string_view prefix) const {
  Names names;
  for (const Properties* layer : layers_) {
    for (const auto& [name, property] : *layer) {
      if (name.starts_with(prefix)) names.insert(name);
    }
  }
  return names;
}

Value ValueReader::Expand(std::string_view key, const Property& property, bool as_typed) const {
  Value value{.key = property.shown_key.empty() ? std::string(key) : property.shown_key,
              .origin = property.origin};
  Expansion expansion(*this, value, as_typed);
  const std::string text = expansion.OfProperty(key, property, 0, false);
  value.text = NamesASecret(key) ? text : Trim(text);
  seen_ += fmt::format("{} {} {} {}", key, value.is_default(), value.text.size(), value.text);
  return value;
}

Value ValueReader::Record(Value value) {
  values_.push_back({value.key, value.Shown(), value.origin});
  return value;
}

Value ValueReader::Peek(std::string_view key) const {
  const Property* property = Find(key);
  return Expand(key, property != nullptr ? *property : DefaultOf(key));
}

Value ValueReader::Read(std::string_view key) { return Record(Peek(key)); }

std::string ValueReader::AsTyped(std::string_view key) const {
  const Property* property = Find(key);
  if (property == nullptr) return "";
  const std::string typed = Expand(key, *property, true).text;
  return typed != Expand(key, *property).text ? typed : "";
}

Value ValueReader::ReadOrDefault(std::string_view key) {
  Value value = Peek(key);
  return Record(value.text.empty() ? Expand(key, DefaultOf(key)) : std::move(value));
}

Value ValueReader::ReadOr(std::string_view key, const std::string& otherwise) {
  Value value = Peek(key);
  if (value.text.empty()) value.text = otherwise;
  return Record(std::move(value));
}

bool ValueReader::Flag(std::string_view key) { return ToFlag(ReadOrDefault(key), false); }

int64_t ValueReader::Number(std::string_view key, int64_t least, int64_t most) {
  return ToNumber(ReadOrDefault(key), least, most);
}

size_t ValueReader::Choice(std::string_view key, const std::vector<std::string>& choices) {
  const Value value = ReadOrDefault(key);
  return ToChoice(value, value.text, choices);
}

void ValueReader::Warn(const Value& value, std::string_view remark) {
  warnings_.push_back(value.Describe(remark));
}

void ValueReader::Absorb(const ValueReader& other) {
  values_.insert(values_.end(), other.values_.begin(), other.values_.end());
  warnings_.insert(warnings_.end(), other.warnings_.begin(), other.warnings_.end());
}

bool ToFlag(const Value& value, bool otherwise) {
  if (value.text.empty()) return otherwise;
  return ToChoice(value, value.text, {"true", "false", "on", "off", "yes", "no", "1", "0"}) % 2 ==
         0;
}

int64_t ToNumber(const Value& value, int64_t least, int64_t most) {
  const std::optional<int64_t> number = ParseNumber<int64_t>(value.text);
  if (!number || *number < least || *number > most) {
    value.Refuse(fmt::format("it must be a whole number from {} to {}", least, most));
  }
  return *number;
}

size_t ToChoice(const Value& value, std::string_view item,
                const std::vector<std::string>& choices) {
  const auto found = std::ranges::find_if(
      choices, [&](std::string_view choice) { return EqualsIgnoringCase(choice, item); });
  if (found == choices.end()) value.Refuse("it must be one of " + Join(choices, ", "));
  return found - choices.begin();
}

}  // namespace millrace::config
