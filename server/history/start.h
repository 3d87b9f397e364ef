#pragma once

#include <span>

#include "proto/cursor.h"
#include "server/binlog/masks.h"
#include "server/history/canal_import.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

namespace millrace::history {

// Stores the source's present definitions as a first checkpoint, and returns the cursor there.
Cursor StartAtPresent(source::Source& source, const SchemaHistory& schemas);

// The definitions at a boundary that the source has. They come from our history, which `known`
// cursors help to prove; else from Canal's; else from the live tables that no DDL has touched
// since. What none of these gives is unknown. Nothing is stored.
tsdb::Schema SchemaAt(source::Source& source, const SchemaHistory& schemas,
                      const Position& boundary, std::span<const Cursor> known);

// For a cursor that jumps from `from` to `to`: lets `masks` follow the DDL that no stream will
// read.
void FollowMasks(source::Source& source, const std::optional<Cursor>& from, const Position& to,
                 binlog::Masks& masks);

// SchemaAt, stored, as a cursor.
Cursor StartAt(source::Source& source, const SchemaHistory& schemas, Position boundary,
               std::span<const Cursor> known = {}, Provenance provenance = Provenance::kChosen);

}  // namespace millrace::history
