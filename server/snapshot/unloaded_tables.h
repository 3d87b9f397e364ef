#pragma once

#include "server/mysql/row_session.h"
#include "server/source/foreign_key.h"

namespace millrace::snapshot {

using KeysOf = std::function<std::vector<source::ForeignKey>(const tsdb::TableName& child)>;

// Returns the value of exact::kUnloaded for these tables, as they were at `position`. `keys_of`
// gives a table's present foreign keys. Throws if the source cannot be reached.
std::string DescribeUnloaded(mysql::RowSession& session, const std::vector<tsdb::TableName>& tables,
                             const Position& position, const KeysOf& keys_of);

}  // namespace millrace::snapshot
