#pragma once

#include <optional>
#include <string>

#include "server/binlog/decode_options.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

namespace millrace::history {

// TableOverride is a table's definition that an operator has given, to replace the model's.
struct TableOverride {
  tsdb::TableName table;
  tsdb::Statement create;
};

// Throws kInvalid if the statement defines another table, whose columns might happen to fit the
// rows.
void RequireOwnName(const TableOverride& table_override);

// Throws kRefused if `after` may have renamed a masked column to a name that no mask covers.
void RequireMasksKept(const binlog::Masks& masks, const tsdb::Table& before,
                      const tsdb::Table& after);

// Reads from `cursor` to the first rows of the table for which a stream has no fitting definition.
// Returns their position, or nothing if there are no such rows yet. Given `create`, it also records
// that definition there, where every stream will find it, or throws kRefused if it does not fit.
std::optional<Position> ReadToNeed(const config::MysqlSettings& settings,
                                   const SchemaHistory& schemas, const Cursor& cursor,
                                   const binlog::DecodeOptions& options,
                                   const tsdb::TableName& table,
                                   const tsdb::Statement* create = nullptr);

// Returns where DDL changes the table after `position`, if any does. It is then unclear whether an
// operator's definition is from before or after that change.
std::optional<std::string> FindDdlAfter(source::Source& source, const Position& position,
                                        const tsdb::TableName& table);

// Returns the cursor with the table replaced in its schema. Every stream that passes that position
// makes the same replacement. Throws kRefused if neither the model nor the source has the table.
Cursor OverrideAtCursor(source::Source& source, const SchemaHistory& schemas, Cursor cursor,
                        const TableOverride& table_override);

}  // namespace millrace::history
