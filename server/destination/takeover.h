#pragma once

#include <map>
#include <stop_token>
#include <string>

#include "coordinator/cursor_store.h"
#include "server/history/schema_history.h"

// What a cluster node checks beyond that which each stream does before its dump.

namespace millrace::destination {

// Makes the record say what this node runs. Gives a sentence for each address of the source or
// the broker that differs from the last run's.
std::vector<std::string> AdoptSettings(const config::DestinationSettings& settings,
                                       coordinator::DestinationRecord& record);

// The keys of the definition in which `settings` differ from those of the last run.
std::vector<std::string> KeysNotYetRun(const config::DestinationSettings& settings,
                                       const coordinator::DestinationRecord& record);

std::string NewInstallationId();
history::Installation InstallationOf(const coordinator::DestinationRecord& record);

// For a destination that ZooKeeper knows nothing of. Throws kRefused if the shared history shows
// that it has run before, since a fresh start would skip changes.
void RequireFirstRun(const history::SchemaHistory& schemas);

// Why this node could not serve the record; empty if it could. It blocks on the TSDB and source.
std::string FindUnfitness(const config::DestinationSettings& settings,
                          coordinator::CursorStore& cursors, const std::stop_token& stop);

}  // namespace millrace::destination
