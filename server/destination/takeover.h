#pragma once

#include <map>
#include <stop_token>
#include <string>

#include "coordinator/cursor_store.h"
#include "server/history/schema_history.h"

namespace millrace::destination {

// These functions prepare and check a node's takeover of a destination's record. Each reader makes
// the checks of the source itself, before every dump: see source::Source::Check.

// Makes the record that of a new run on this node. Returns a sentence for each address of the
// source or the broker that differs from the last run's. Throws if the record is damaged.
std::vector<std::string> BeginRun(const config::DestinationSettings& settings,
                                  coordinator::DestinationRecord& record);

// Notes in the record by which definition it is run now.
void NoteDefinition(const config::DestinationSettings& settings,
                    coordinator::DestinationRecord& record);

// Returns the keys of the definition in which `settings` differ from those of the last run.
std::vector<std::string> KeysNotYetRun(const config::DestinationSettings& settings,
                                       const coordinator::DestinationRecord& record);

std::string NewInstallationId();
history::Installation InstallationOf(const coordinator::DestinationRecord& record);

// For a destination that ZooKeeper knows nothing of. Throws kRefused if the shared history shows
// that it has run before, since a fresh start would skip changes.
void RequireFirstRun(const history::SchemaHistory& schemas);

// Returns why this node could not serve the stored record, or "" if it could. It waits for the
// schema history, the source and the outputs. Those count only if none of them can be reached and
// there is no client, so that one blocked output never moves the lead away from other consumers.
std::string FindUnfitness(const config::DestinationSettings& settings,
                          coordinator::CursorStore& cursors, const std::stop_token& stop);

}  // namespace millrace::destination
