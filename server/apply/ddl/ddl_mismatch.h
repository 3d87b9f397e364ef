#pragma once

#include "server/apply/ddl/ddl_plan.h"
#include "server/apply/target/target_session.h"

namespace millrace::apply {

// Why the target would take the statement and yet differ from the source; empty if it would not.
// For a snapshot's CREATE TABLE of a table that is there, why loading it could lose rows. `sql` is
// the connection for RunDdl.
std::string FindMismatch(const DdlPlan& plan, mysql::SqlConnection& sql);

}  // namespace millrace::apply
