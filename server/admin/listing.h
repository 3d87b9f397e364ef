#pragma once

#include <nlohmann/json.hpp>

#include "server/admin/destinations.h"

// These operations describe destinations of either owner, on a single node or in a cluster, in the
// JSON of coordinator/overview.h. They throw NotFound for an unknown name.
namespace millrace::admin {

nlohmann::json ListDestinations(Stores& stores);
nlohmann::json StatusOfDestination(Stores& stores, const std::string& name);

// What defines it: the admin API's properties, or the values of this node's files that are not
// defaults, with their secrets masked. It is empty if only other nodes' files have it.
Properties PropertiesOfDestination(Stores& stores, const std::string& name);
// The admin API's revision that its leader has run last; 0 if there is none.
uint32_t RunningRevision(Stores& stores, const std::string& name);

// The consumers that are outputs, each with its "properties", also those that do not run yet.
nlohmann::json ListOutputs(Stores& stores, const std::string& destination);

nlohmann::json StatusOfOutput(Stores& stores, const std::string& destination,
                              const std::string& output);
// Whether an output in that status may still be stopped by the last row that it could not take.
bool MayBeBlockedByRow(const nlohmann::json& output);

bool HasBlocked(const nlohmann::json& destination);  // Itself, or a consumer.

}  // namespace millrace::admin
