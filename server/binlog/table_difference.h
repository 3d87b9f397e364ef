#pragma once

#include <optional>
#include <string>

#include "tsdb/table.h"

// Compares the definitions of a table before and after DDL that bypassed the binlog. All tables
// must be known.
namespace millrace::binlog {

// The first thing that would give a value another name or meaning. A label of an ENUM or SET counts
// only if it has moved.
std::optional<std::string> FindDifference(const tsdb::Table& model, const tsdb::Table& live);

// Whether columns were only added, or only dropped: none was renamed or has passed another.
bool KeepsNamesInOrder(const tsdb::Table& before, const tsdb::Table& after);

}  // namespace millrace::binlog
