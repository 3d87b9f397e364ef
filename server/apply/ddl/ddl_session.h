#pragma once

#include <chrono>

#include "server/apply/ddl/ddl_plan.h"
#include "server/apply/target/target_session.h"

namespace millrace::apply {

inline constexpr std::chrono::hours kLongestStatement{24 * 20};
// An ALTER that gave up on its last lock would have to copy the table again.
inline constexpr mysql::SessionOptions kDdlSession{
    .writes_innodb = true, .lock_wait_seconds = std::chrono::seconds(kLongestStatement).count()};

bool HasDatabase(mysql::SqlConnection& sql, const std::string& name);

// Runs the statement as the source's session did, on a connection with kDdlSession that serves no
// later one. Returns why the target refuses it, if it does.
std::optional<std::string> RunDdl(const DdlPlan& plan, mysql::SqlConnection& sql);

}  // namespace millrace::apply
