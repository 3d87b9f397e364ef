#pragma once

#include <memory>
#include <stop_token>

#include "server/config/settings.h"
#include "tsdb/sql_database.h"

namespace millrace::history {

// OpenMysqlDatabase returns the MySQL database of a shared schema history. It connects, and creates
// any missing tables, at the first use and after a failure. Handles with equal settings share one
// pool, and any thread may call them. Failures have Cause::kHistoryUnreachable unless they have a
// more specific cause. Once `stop` is requested, this handle's calls throw kCancelled at once.
std::shared_ptr<tsdb::SqlDatabase> OpenMysqlDatabase(const config::SharedHistorySettings& settings,
                                                     std::stop_token stop = {});

}  // namespace millrace::history
