#pragma once

#include "tsdb/parsed_statement.h"
#include "tsdb/table.h"

// What MariaDB does before and after the steps that it shares with MySQL. Throws kInvalid.

namespace millrace::tsdb {

// `change` without the clauses that IF EXISTS or IF NOT EXISTS turns off, and with the columns of a
// key's period spelt out.
TableChange ResolveConditions(const Table& table, TableChange change);

// The table as statements see it, without the columns that system versioning has added.
Table WithoutImplicitPeriod(Table table);

// Gives `result`, which `change` has made of `old`, its traits and the columns that follow from
// them.
void AddImplicitParts(const Table& old, const TableChange& change, Table& result);

}  // namespace millrace::tsdb
