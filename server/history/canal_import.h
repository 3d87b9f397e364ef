#pragma once

#include "server/source/source.h"
#include "tsdb/canal_tables.h"
#include "tsdb/schema.h"

namespace millrace::history {

// Only of its own cursor is it known that Canal has read all the binlog before it.
enum class Provenance { kChosen, kCanalsCursor };

// Completes `schema`, which the live source has proved for `boundary`, from Canal's history. That
// lacks DDL which Canal filtered or misread, so a definition is only taken if the DDL since turns
// it into the live one, or drops it, and the binlog shows none that Canal stopped short of.
void AddCanalDefinitions(source::Source& source, const tsdb::CanalTables& canal,
                         const Position& boundary, Provenance provenance, tsdb::Schema& schema);

}  // namespace millrace::history
