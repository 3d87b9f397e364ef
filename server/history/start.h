#pragma once

#include <span>

#include "proto/cursor.h"
#include "server/binlog/masks.h"
#include "server/history/canal_import.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

// These functions find the table definitions for a new cursor. They throw what the source and the
// store throw, and kRefused if the source's binlog lacks the boundary.

namespace millrace::history {

// Stores the source's present definitions as a first checkpoint, and returns the cursor there.
Cursor StartAtPresent(source::Source& source, const SchemaHistory& schemas);

// Returns the definitions at a boundary in the source's binlog, and stores nothing. It tries our
// own history, where `known` cursors help to find the version; then Canal's; then the live tables
// that no DDL has touched since. A table that none of these defines is unknown.
tsdb::Schema SchemaAt(source::Source& source, const SchemaHistory& schemas,
                      const Position& boundary, std::span<const Cursor> known);

// When a cursor jumps from `from` to `to`, this shows `masks` the DDL that no stream will read.
void FollowMasks(source::Source& source, const std::optional<Cursor>& from, const Position& to,
                 binlog::Masks& masks);

// Finds the definitions as SchemaAt does, stores them, and returns a cursor that names them.
Cursor StartAt(source::Source& source, const SchemaHistory& schemas, Position boundary,
               std::span<const Cursor> known = {}, Provenance provenance = Provenance::kChosen);

}  // namespace millrace::history
