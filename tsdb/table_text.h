#pragma once

#include <optional>
#include <string>

#include "tsdb/table.h"

namespace millrace::tsdb {

// Both take known tables.

// A CREATE TABLE with all that entries show: the columns, their types and the primary key.
std::string CreateTableText(const Table& table);

// The first thing that would make rows decode or be named differently; spelling aside.
std::optional<std::string> FirstDifference(const Table& model, const Table& live);

}  // namespace millrace::tsdb
