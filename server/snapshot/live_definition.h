#pragma once

#include "server/binlog/change_sink.h"
#include "server/binlog/masks.h"
#include "server/snapshot/keyed_table.h"

namespace millrace::snapshot {

std::string ShowCreate(mysql::RowSession& session, const KeyedTable& table);
// The entry for that text.
binlog::TextChange CreationOf(const tsdb::TableName& name, std::string sql);

// So that the masks learn which columns are computed from theirs, also by DDL that bypassed the
// binlog.
void NoteLiveColumns(mysql::RowSession& session, const KeyedTable& table, binlog::Masks& masks);

}  // namespace millrace::snapshot
