#pragma once

#include "server/apply/ddl/ddl_scope.h"

namespace millrace::apply {

// These two functions judge a statement for --ddl. Its plan must have no obstacle.
//
// Whether the statement only creates something, or adds columns or keys.
bool IsAdditive(const DdlPlan& plan);

// What the statement would drop or narrow on the target, or why that is unknown; nothing if safe.
std::optional<std::string> LossOf(mysql::SqlConnection& sql, const client::Entry& entry,
                                  const DdlPlan& plan);

}  // namespace millrace::apply
