#pragma once

#include <optional>
#include <string>

#include "server/binlog/decode_options.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

namespace millrace::history {

// An operator's definition of a table.
struct TableOverride {
  tsdb::TableName table;
  tsdb::Statement create;
};

// Throws kInvalid if it is another table's, whose columns may well fit the rows.
void RequireOwnName(const TableOverride& table_override);

// Throws kRefused if a masked column may have got a name that no mask covers.
void RequireMasksKept(const binlog::Masks& masks, const tsdb::Table& before,
                      const tsdb::Table& after);

// Reads on from `cursor` to the first rows of the table for which a stream has no fitting
// definition. Returns that place, or nothing if there is none yet.
std::optional<Position> FindNeed(const config::MysqlSettings& settings,
                                 const SchemaHistory& schemas, const Cursor& cursor,
                                 const binlog::DecodeOptions& options,
                                 const tsdb::TableName& table);
// Records the definition at that place, where every stream will find it. Throws kRefused if it
// does not fit those rows.
void OverrideWhereNeeded(const config::MysqlSettings& settings, const SchemaHistory& schemas,
                         const Cursor& cursor, const binlog::DecodeOptions& options,
                         const TableOverride& table_override);

// The place of DDL for the table that follows `position`. With such DDL, it is not clear which time
// a definition is of.
std::optional<std::string> FindDdlAfter(source::Source& source, const Position& position,
                                        const tsdb::TableName& table);

// The cursor with the table replaced in its schema. Every stream that passes there does the same.
Cursor OverrideAtCursor(source::Source& source, const SchemaHistory& schemas, Cursor cursor,
                        const TableOverride& table_override);

}  // namespace millrace::history
