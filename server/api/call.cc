#include "server/api/call.h"

#include "base/text.h"

namespace millrace::api {
namespace {

[[noreturn]] void RefuseMember(const std::string& name, std::string_view wanted) {
  throw config::BadKey(name, fmt::format("{} must be {}", name, wanted));
}

}  // namespace

admin::AdminContext Call::Open() {
  return {stores, destination(), [this](const std::string& note) { notes.push_back(note); }};
}

std::string Call::Text(const char* name, const std::optional<std::string>& otherwise) const {
  if (!Has(name) && otherwise) return *otherwise;
  if (!Has(name) || !members.at(name).is_string()) RefuseMember(name, "given as text");
  return members.at(name);
}

bool Call::Flag(const char* name) const {
  if (!Has(name)) return false;
  const Json& value = members.at(name);
  if (is_from_query && (value == "true" || value == "false")) return value == "true";
  if (!value.is_boolean()) RefuseMember(name, "true or false");
  return value;
}

std::optional<uint32_t> Call::Number(const char* name, uint32_t most) const {
  if (!Has(name)) return std::nullopt;
  const Json& value = members.at(name);
  const auto number = ParseNumber<uint32_t>(is_from_query       ? value.get<std::string>()
                                            : value.is_number() ? value.dump()
                                                                : "");
  if (!number || *number > most)
    RefuseMember(name, fmt::format("a whole number from 0 to {}", most));
  return number;
}

admin::Properties Call::PropertiesOver(admin::Properties base) const {
  if (!Has("properties") || !members.at("properties").is_object())
    RefuseMember("properties", "an object of keys and values");
  for (const auto& [key, value] : members.at("properties").items()) {
    if (value.is_structured()) RefuseMember(key, "text, a number or a boolean");
    if (value.is_null()) {
      base.erase(key);
    } else {
      base[key] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  return base;
}

admin::EditOptions Call::EditOptions() const {
  return {author, Text("comment", ""), Number("baseRevision")};
}

}  // namespace millrace::api
