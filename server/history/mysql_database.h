#pragma once

#include <memory>

#include "server/config/settings.h"
#include "tsdb/sql_database.h"

namespace millrace::history {

// The MySQL database of a shared schema history, with its tables prepared. It connects when it is
// used, and again after a failure. Callers with equal settings share a few connections.
std::shared_ptr<tsdb::SqlDatabase> OpenMysqlDatabase(const config::SharedHistorySettings& settings);

}  // namespace millrace::history
