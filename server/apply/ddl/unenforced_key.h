#pragma once

#include "server/apply/ddl/ddl_plan.h"
#include "server/apply/target/target.h"

namespace millrace::apply {

// InnoDB in MySQL 8 stops enforcing a foreign key if an ALTER renames the referenced column and
// changes more. The copy would then repeat cascades that the source has not run. Returns that
// reason if the statement may be such a one; empty if it is not.
std::string FindUnenforcedKey(const DdlPlan& plan, mysql::SqlConnection& sql);

}  // namespace millrace::apply
