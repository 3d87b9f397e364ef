#pragma once

#include "server/admin/admin_context.h"
#include "server/history/drift.h"

// These operations read and repair a destination's schema history. Those that start from the
// newest cursor throw kRefused if the destination has not started yet.

namespace millrace::admin {

// Reads schema.table, or `schema`.`table`. Throws kInvalid.
tsdb::TableName ParseTableName(std::string_view text);

struct TableAt {
  Position position;
  tsdb::Table table;
};

// An empty `position` stands for the newest cursor. Throws kRefused if the table is not known
// there.
TableAt FindTable(AdminContext& context, const tsdb::TableName& name, const std::string& position);

struct SchemaLogEntry {
  std::string version;
  Position after;
  int64_t time = 0;                    // In seconds. When it was stored, if `after` has no time.
  std::optional<tsdb::Change> change;  // Nothing where all definitions were read at a start.
};

// Visits the starts, and each change that may concern `table`, or any table if none is given.
void VisitSchemaLog(AdminContext& context, const std::optional<tsdb::TableName>& table,
                    const std::function<void(const SchemaLogEntry&)>& visit);

// Compares the newest cursor's definitions, brought up to the present, with the live tables.
history::Drift DiffSchema(AdminContext& context);

// Restores the versions that cursors name and the history lacks, and notes what it did for each
// cursor. Returns false if it could not restore them all.
bool RebuildSchema(AdminContext& context);

// Writes the cursors' definitions into Canal's own tables, and returns for how many cursors. Throws
// kInvalid unless the history is in MySQL, and kRefused if no cursor has a time.
size_t ExportSchemaToCanal(AdminContext& context);

}  // namespace millrace::admin
