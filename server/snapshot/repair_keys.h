#pragma once

#include "server/rows/row_layout.h"
#include "server/source/foreign_key.h"

namespace millrace::snapshot {

// Returns a repair's keys as sorted packed keys of a KeyedTable whose key is `key`. The request may
// have named keys (rows/named_key.h). If those may not find their rows, it returns none, and the
// whole table must be sent. `layout` is the consumer's. `foreign_keys` are the table's own, if the
// consumer repeats cascades.
std::vector<std::string> KeysToRepair(std::span<const std::string> requested,
                                      const tsdb::Table& model, std::span<const size_t> key,
                                      const rows::RowLayout& layout,
                                      std::span<const source::ForeignKey> foreign_keys);

}  // namespace millrace::snapshot
