#pragma once

#include "tsdb/statement.h"
#include "tsdb/tokens.h"

// These functions find the tables that DML writes, when it is logged as a statement.

namespace millrace::tsdb {

// Whether a statement starts like one that changes rows.
bool AtWrite(Tokens& in);

// Reads such a statement just far enough to know which tables it writes, or throws kInvalid. If
// only the schema could tell, as for a bare column in an UPDATE of a join, it lists all candidates.
StatementSummary ParseWrite(Tokens& in);

// Whether a statement that writes `table` is sure to involve no other table, view or sequence, and
// no stored function, through which it could write more. Triggers are not considered.
bool WritesAlone(const Statement& statement, const TableName& table);

}  // namespace millrace::tsdb
