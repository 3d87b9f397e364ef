#pragma once

#include <memory>
#include <stop_token>

#include "server/config/settings.h"
#include "tsdb/sql_database.h"

namespace millrace::history {

// The MySQL database of a shared schema history, with its tables prepared. It connects when it is
// used, and again after a failure. Callers with equal settings share a few connections. Once
// `stop` is requested, the calls of this handle throw kCancelled, whatever they are waiting for.
std::shared_ptr<tsdb::SqlDatabase> OpenMysqlDatabase(const config::SharedHistorySettings& settings,
                                                     std::stop_token stop = {});

}  // namespace millrace::history
