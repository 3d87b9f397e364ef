#pragma once

#include "server/apply/ddl/ddl_scope.h"

namespace millrace::apply {

// It creates, or adds columns or keys, and does nothing else. The plan must have no obstacle.
bool IsAdditive(const DdlPlan& plan);

// What the statement would drop or narrow on the target, or why that cannot be told; nothing if it
// loses no data. The plan must have no obstacle.
std::optional<std::string> LossOf(mysql::SqlConnection& sql, const client::Entry& entry,
                                  const DdlPart& part);

}  // namespace millrace::apply
