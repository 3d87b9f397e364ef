#pragma once

#include "server/filter/table_filter.h"
#include "tsdb/statement.h"

namespace millrace::binlog {

// Whether a statement that changes rows is a managed service's own bookkeeping, which such a
// service logs as text in any binlog format. It is so only if it can change nothing but one of the
// service's tables, and the filter takes that table merely by taking every table.
bool IsHousekeeping(const tsdb::Statement& statement, const tsdb::StatementSummary& summary,
                    const filter::TableFilter& filter);

}  // namespace millrace::binlog
