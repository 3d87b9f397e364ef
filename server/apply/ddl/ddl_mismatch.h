#pragma once

#include "server/apply/ddl/ddl_plan.h"
#include "server/apply/target/target_session.h"

namespace millrace::apply {

// Returns why the target would accept the statement and yet differ from the source, or "". For a
// snapshot's CREATE TABLE of an existing table, it returns why loading that could lose rows. `sql`
// is the connection for RunDdl.
std::string FindMismatch(const DdlPlan& plan, mysql::SqlConnection& sql);

}  // namespace millrace::apply
