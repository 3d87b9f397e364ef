#pragma once

#include "tsdb/parsed_statement.h"
#include "tsdb/table.h"

// These functions are the steps of a CREATE or ALTER TABLE that only MariaDB has. ApplyChange runs
// them before and after the steps that MySQL has too. They throw kInvalid.

namespace millrace::tsdb {

// Returns `change` without the clauses that IF EXISTS or IF NOT EXISTS turns off, and with a key's
// period replaced by its columns.
TableChange ResolveConditions(const Table& table, TableChange change);

// The table as statements see it, without the columns that system versioning has added.
Table WithoutImplicitPeriod(Table table);

// Sets the MariaDbTraits of `result`, which is `old` after `change`, and adds the implied columns.
void AddImplicitParts(const Table& old, const TableChange& change, Table& result);

}  // namespace millrace::tsdb
