#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/admin/stores.h"

// These operations define the destinations that belong to the admin API. An edit is checked first,
// and changes nothing if it throws: config::BadKey for a bad key, and kRefused if the destination
// belongs to files or another edit has come between. It returns once the leader runs the new
// revision, or after a few seconds with a note.
namespace millrace::admin {

using Properties = std::map<std::string, std::string>;

// In the properties of a new destination: it does not start until it is resumed. It is not stored.
inline constexpr const char* kPausedKey = "millrace.instance.paused";

struct EditOptions {
  std::string author;
  std::string comment;
  std::optional<uint32_t>
      base_revision;  // The edit needs this to be current; 0 for no destination.
};

struct Change {
  uint32_t revision = 0;
  bool created = false;
  std::vector<std::string> notes;
  std::vector<std::string> keys;  // Those that have changed.
};

// Checks a definition without asking any server.
config::Loaded<config::DestinationSettings> ValidateDestination(Stores& stores,
                                                                const std::string& name,
                                                                const Properties& properties);

// Creates the destination, or replaces all its properties.
Change PutDestination(Stores& stores, const std::string& name, const Properties& properties,
                      const EditOptions& options);
// Changes the current properties. `change` may be called more than once. Throws NotFound.
Change EditDestination(Stores& stores, const std::string& name,
                       const std::function<void(Properties&)>& change, const EditOptions& options);

// Throws NotFound, or kRefused for a destination that belongs to files.
coordinator::ManagedDefinition RequireManaged(Stores& stores, const std::string& name);
struct KeyChange {
  std::string key;
  std::optional<std::string> before;
  std::optional<std::string> after;
};

// What the revision at that index has changed. It is not known for the oldest, unless that is the
// first.
std::vector<KeyChange> ChangesOf(const std::vector<coordinator::Revision>& revisions, size_t index);

// Makes the properties of an earlier revision a new one.
Change RestoreRevision(Stores& stores, const std::string& name, uint32_t number,
                       EditOptions options);

// Writes a file of this node's secrets folder, which only its owner may read.
void PutSecret(Stores& stores, const std::string& name, const std::string& value, bool replaces);

}  // namespace millrace::admin
