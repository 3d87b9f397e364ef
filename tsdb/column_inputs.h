#pragma once

#include <cstddef>
#include <vector>

#include "tsdb/table.h"

namespace millrace::tsdb {

// The positions of the columns that the one at `index` is computed from, directly or through
// others, in ascending order. The answer counts only if Table::inputs_known.
std::vector<size_t> TransitiveInputs(const Table& table, size_t index);

}  // namespace millrace::tsdb
