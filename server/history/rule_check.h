#pragma once

#include <optional>
#include <stop_token>

#include "proto/cursor.h"
#include "server/binlog/decode_options.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

// Holds filters, routes and masks against real tables, before any row is read. Each check throws
// kInvalid if a pattern's two readings differ on a table (see filter/as_typed.h), or if a mask rule
// has never matched a column. The options' masks keep what is learnt.

namespace millrace::history {

// For the source's present tables. Returns the mask rules that pass although their column is not
// there: it was dropped, or its table is a future one.
binlog::Masks::Rules CheckRules(source::Source& source, const binlog::DecodeOptions& options);

// For a destination that starts. It asks the source only what the definitions at its newest cursor
// leave open.
void CheckRulesAtStart(const config::MysqlSettings& source, const std::stop_token& stop,
                       const SchemaHistory& schemas, const std::optional<Cursor>& newest,
                       const binlog::DecodeOptions& options);

// For a stream that is about to read from `cursor`, where the definitions are `schema`. It also
// masks the names that columns have there, if DDL ahead gives them the names of their rules.
void CheckRulesAt(source::Source& source, const Cursor& cursor, const tsdb::Schema& schema,
                  const binlog::DecodeOptions& options);

// A definition from Canal or the first release does not tell which columns are computed from masked
// ones. Gives the cursor with the live definitions of such tables, as far as no DDL for them lies
// ahead. At a table's first rows that may no longer hold.
Cursor WithExpressions(source::Source& source, const SchemaHistory& schemas, Cursor cursor,
                       const tsdb::Schema& schema, const binlog::Masks& masks);

}  // namespace millrace::history
