#pragma once

#include "server/source/source.h"
#include "tsdb/canal_tables.h"
#include "tsdb/schema.h"

namespace millrace::history {

// Provenance says where a position came from. Only for Canal's own cursor is it certain that Canal
// has read all of the binlog before it.
enum class Provenance { kChosen, kCanalsCursor };

// AddCanalDefinitions fills the gaps in `schema`, which the live source has proved for `boundary`,
// from Canal's history. That history lacks any DDL that Canal filtered or misread. So a definition
// is taken only if the later DDL turns it into the live one or drops it, and the binlog has no DDL
// for it that Canal had yet to read. It throws what the source and the store throw.
void AddCanalDefinitions(source::Source& source, const tsdb::CanalTables& canal,
                         const Position& boundary, Provenance provenance, tsdb::Schema& schema);

}  // namespace millrace::history
