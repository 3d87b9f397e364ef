#pragma once

#include <optional>
#include <stop_token>

#include "proto/cursor.h"
#include "server/binlog/decode_options.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

// These functions check filters, routes and masks against real tables, before any row is read. Each
// check throws kInvalid if a pattern's two readings differ on a table (see filter/as_typed.h), or
// if a mask rule has never matched a column. The masks in `options` remember what has matched.

namespace millrace::history {

// Checks the source's present tables. Returns the mask rules that pass although their column is
// absent, because it was dropped or its table is yet to be created.
binlog::Masks::Rules CheckRules(source::Source& source, const binlog::DecodeOptions& options);

// Checks a destination that is starting. It connects to the source only if the definitions at the
// newest cursor do not settle the matter.
void CheckRulesAtStart(const config::MysqlSettings& source, const std::stop_token& stop,
                       const SchemaHistory& schemas, const std::optional<Cursor>& newest,
                       const binlog::DecodeOptions& options);

// Checks a stream that is about to read from `cursor`, where the definitions are `schema`. If later
// DDL renames a column to a masked name, this masks the column's earlier name too.
void CheckRulesAt(source::Source& source, const Cursor& cursor, const tsdb::Schema& schema,
                  const binlog::DecodeOptions& options);

// A definition from Canal or the first release does not say which columns are computed from masked
// ones. This returns the cursor with such tables replaced by their live definitions, except where
// DDL for them lies ahead. It is done early, since more DDL may come before a table's first rows.
Cursor WithExpressions(source::Source& source, const SchemaHistory& schemas, Cursor cursor,
                       const tsdb::Schema& schema, const binlog::Masks& masks);

}  // namespace millrace::history
