#pragma once

#include <optional>
#include <string>

#include "tsdb/table.h"

// These functions describe tables as text. The tables must be known().

namespace millrace::tsdb {

// A CREATE TABLE with all that entries show: the columns, their types and the primary key.
std::string CreateTableText(const Table& table);

// Describes the first difference, spelling aside, that would change how rows are decoded or named.
std::optional<std::string> FirstDifference(const Table& model, const Table& live);

}  // namespace millrace::tsdb
