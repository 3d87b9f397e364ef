#pragma once

#include "coordinator/definition.h"
#include "server/config/settings.h"

// A destination's definition is the part of its settings that decides what is delivered. These
// functions convert between the two.

namespace millrace::destination {

// Every key of the definition, also those that have their default.
std::map<std::string, std::string> DefiningValues(const config::DestinationSettings& settings);

// For a destination of the admin API, this is only what it takes from the node's canal.properties.
coordinator::Definition DefinitionOf(const config::DestinationSettings& settings);

// These two compare all that a node runs by, which is more than the definition.
bool IsSameOutput(const config::OutputSettings& a, const config::OutputSettings& b);
bool IsSameButForOutputs(const config::DestinationSettings& a,
                         const config::DestinationSettings& b);

// A node's settings with another definition in place of their own. Throws kRefused if the node
// cannot deliver by it: it has another mode or mask secret, or does not know one of the keys.
// An output that the node has no address and login for gets an obstacle.
config::DestinationSettings WithDefinition(config::DestinationSettings settings,
                                           const coordinator::Definition& definition);

}  // namespace millrace::destination
