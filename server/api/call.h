#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "server/admin/admin_context.h"
#include "server/admin/destinations.h"

namespace millrace::api {

using Json = nlohmann::json;

// Call is one admitted request, as its operation sees it. The Api makes it, on the request's
// thread. A member that is missing or of the wrong type throws config::BadKey, with the member's
// name.
struct Call {
  admin::Stores& stores;
  std::vector<std::string> names;  // What stands for the path's placeholders, in order.
  Json members;                    // The body's, or for GET and DELETE the query's, as text.
  bool is_from_query = false;
  std::string author;
  std::string node;
  std::stop_token stop;

  unsigned status = 200;
  std::vector<std::string> notes;
  std::string detail;  // For the log.

  const std::string& destination() const { return names.at(0); }
  admin::AdminContext Open();  // Its notes go to `notes`.

  bool Has(const char* name) const { return members.contains(name) && !members.at(name).is_null(); }
  std::string Text(const char* name,
                   const std::optional<std::string>& otherwise = std::nullopt) const;
  bool Flag(const char* name) const;
  std::optional<uint32_t> Number(const char* name, uint32_t most = INT32_MAX) const;
  // Lays the member "properties" over `base`. A null takes a key out.
  admin::Properties PropertiesOver(admin::Properties base) const;
  admin::EditOptions EditOptions() const;
};

// Gives a kInvalid of `read` that names no key the name of that member.
auto OfMember(const char* name, const auto& read) try {
  return read();
} catch (const config::BadKey&) {
  throw;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kInvalid) throw;
  throw config::BadKey(name, fmt::format("{}: {}", name, error.what()));
}

}  // namespace millrace::api
