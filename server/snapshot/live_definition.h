#pragma once

#include "server/binlog/change_sink.h"
#include "server/binlog/masks.h"
#include "server/snapshot/keyed_table.h"

namespace millrace::snapshot {

// Returns the table's present CREATE TABLE as UTF-8. Throws if the source cannot be read.
std::string ShowCreate(mysql::RowSession& session, const KeyedTable& table);
// Returns the entry that carries such a statement.
binlog::TextChange CreationOf(const tsdb::TableName& name, std::string sql);

// Tells the masks which columns are computed from masked ones, even by DDL that bypassed the
// binlog. Throws kRefused if they need the definition and it cannot be parsed.
void NoteLiveColumns(mysql::RowSession& session, const KeyedTable& table, binlog::Masks& masks);

}  // namespace millrace::snapshot
