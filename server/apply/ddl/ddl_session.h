#pragma once

#include <chrono>

#include "server/apply/ddl/ddl_plan.h"
#include "server/apply/target/target_session.h"

namespace millrace::apply {

inline constexpr std::chrono::hours kLongestStatement{24 * 20};
// Lock waits are long, since an ALTER that timed out on its last lock would copy the table again.
inline constexpr mysql::SessionOptions kDdlSession{
    .writes_innodb = true, .lock_wait_seconds = std::chrono::seconds(kLongestStatement).count()};

bool HasDatabase(mysql::SqlConnection& sql, const std::string& name);

// Runs the statement with the source session's settings. `sql` must use kDdlSession, and must not
// run later DDL. Returns the reason if the target refuses it, and throws if waiting may help.
std::optional<std::string> RunDdl(const DdlPlan& plan, mysql::SqlConnection& sql);

}  // namespace millrace::apply
