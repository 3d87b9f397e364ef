#pragma once

#include <map>
#include <stop_token>
#include <string>

#include "coordinator/cursor_store.h"
#include "server/history/archive.h"

// What a cluster node checks beyond that which each stream does before its dump.

namespace millrace::destination {

// The settings that decide what is delivered, by key.
std::map<std::string, std::string> DecisiveSettings(const config::DestinationSettings& settings);

// A sentence for each that differs from the record's, which it then replaces.
std::vector<std::string> AdoptSettings(const config::DestinationSettings& settings,
                                       coordinator::DestinationRecord& record);

// For a destination that ZooKeeper knows nothing of. Throws kRefused if the shared history shows
// that it has run before, since a fresh start would skip changes.
void RequireFirstRun(const history::Archive& archive);

// Why this node could not serve the record; empty if it could. It blocks on the TSDB and source.
std::string FindUnfitness(const config::DestinationSettings& settings,
                          coordinator::CursorStore& cursors, const std::stop_token& stop);

}  // namespace millrace::destination
