#pragma once

#include <string>

#include "coordinator/destination_record.h"
#include "server/config/settings.h"
#include "server/output/output.h"

// These functions decide which cursor a named output has, and do no I/O.
namespace millrace::destination {

// Why the output must not use the cursor of its client id; empty if it may.
std::string ConflictOf(const config::OutputSettings& output,
                       const coordinator::DestinationRecord& record);

bool IsPlaced(const config::OutputSettings& output, const coordinator::DestinationRecord& record);

std::optional<coordinator::CopyScope> ScopeOf(const config::OutputSettings& output,
                                              const filter::FilterSettings& rules);

std::optional<output::MapChange> MapChangeOf(const config::OutputSettings& output,
                                             const coordinator::DestinationRecord& record);

output::CopyStart StartOfCopy(const config::OutputSettings& output,
                              const coordinator::DestinationRecord& record);

// Enters an output that has no conflict. It gets `first` if its client id has no cursor. Throws
// kUnavailable if it needs one, and none is given.
void Place(const config::OutputSettings& output, const std::optional<Cursor>& first,
           coordinator::DestinationRecord& record);

// For a record whose last run published as canal.serverMode, and whose next does not. Each new
// output of that kind goes on from the mode's cursor, unless one has taken that cursor itself.
void InheritFromMode(const config::DestinationSettings& settings,
                     coordinator::DestinationRecord& record);

// For each subscription. A client that takes up the cursor of an output which no longer runs, as
// `millrace apply` may, makes it a client's again.
void NoteSubscriber(bool is_client, int16_t client_id, coordinator::DestinationRecord& record);

// Stores a row that the output cannot take, and returns whether the output is to go on without it.
// With `is_next_in_line`, it does not become the blocking row.
bool OfferRow(const config::OutputSettings& output, coordinator::StoredRow row,
              coordinator::DestinationRecord& record, bool is_next_in_line = false);

}  // namespace millrace::destination
