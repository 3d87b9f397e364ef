#pragma once

#include "server/admin/destinations.h"

// These operations remove something with all that is stored of it. With `is_dry_run` they only say
// what would be lost. One that fails halfway, as when a server is out of reach, can be run again.
// What belongs to files is refused for as long as those have it.
namespace millrace::admin {

struct Removal {
  std::vector<std::string> losses;  // A sentence for each.
  std::vector<std::string> notes;
};

Removal RemoveDestination(Stores& stores, const std::string& name, bool is_dry_run);
Removal RemoveOutput(Stores& stores, const std::string& destination, const std::string& output,
                     const EditOptions& options, bool is_dry_run);
// Refuses an output's client id.
Removal RemoveClient(Stores& stores, const std::string& destination, int16_t client_id,
                     bool is_dry_run);

}  // namespace millrace::admin
