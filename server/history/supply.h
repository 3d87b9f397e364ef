#pragma once

#include <optional>
#include <string>

#include "server/binlog/decode_options.h"
#include "server/history/archive.h"
#include "server/source/source.h"

namespace millrace::history {

// An operator's definition of a table.
struct Supply {
  tsdb::TableName table;
  tsdb::Statement create;
};

// Reads on from `cursor` to the first rows of the table for which a stream has no fitting
// definition, and records the supplied one there, where every stream will find it. Returns that
// place, or nothing if there is none yet. Throws kRefused if it does not fit those rows.
std::optional<Position> SupplyWhereNeeded(const config::SourceSettings& settings,
                                          const Archive& archive, const Cursor& cursor,
                                          const binlog::DecodeOptions& options,
                                          const Supply& supply);

// The cursor with the table replaced in its schema. Throws kRefused if DDL for the table follows,
// since it is then not clear which time the definition is of.
Cursor SupplyAtCursor(source::Source& source, const Archive& archive, Cursor cursor,
                      const Supply& supply);

}  // namespace millrace::history
