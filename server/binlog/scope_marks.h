#pragma once

#include <string>
#include <utility>
#include <vector>

#include "server/filter/table_filter.h"
#include "tsdb/schema.h"

namespace millrace::binlog {

// ScopeMarks tells a `copy` subscription how a DDL statement relates to its filter, as the props of
// proto/exact_scope.h. `schema` is the one before the statement. It throws only what `filter`
// throws.
std::vector<std::pair<std::string, std::string>> ScopeMarks(const tsdb::Statement& statement,
                                                            const tsdb::Schema& schema,
                                                            const filter::TableFilter& filter);

}  // namespace millrace::binlog
