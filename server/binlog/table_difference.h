#pragma once

#include <optional>
#include <string>

#include "tsdb/table.h"

// These functions compare a table's definitions before and after DDL that bypassed the binlog. Both
// tables must be known().

namespace millrace::binlog {

// Describes the first difference that would give a value another name or meaning. An ENUM or SET
// label counts only if it has moved.
std::optional<std::string> FindDifference(const tsdb::Table& model, const tsdb::Table& live);

// Whether columns were only added, or only dropped, so that none was renamed or reordered.
bool KeepsNamesInOrder(const tsdb::Table& before, const tsdb::Table& after);

}  // namespace millrace::binlog
