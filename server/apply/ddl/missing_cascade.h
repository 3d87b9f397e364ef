#pragma once

#include "server/apply/target/target.h"
#include "server/source/foreign_key.h"

namespace millrace::apply {

// Cascades are repeated by the keys that the target declares. Returns why its `table` would miss
// those of `keys`, which are the source's with the target's column names; empty if it would not.
std::string FindMissingCascade(mysql::SqlConnection& sql, const tsdb::TableName& table,
                               const std::vector<source::ForeignKey>& keys);

}  // namespace millrace::apply
