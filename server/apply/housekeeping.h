#pragma once

#include <thread>
#include <vector>

#include "base/log_scope.h"
#include "server/apply/applier.h"
#include "server/apply/records/record_admin.h"

namespace millrace::apply {

// Starts the threads that do a running applier's periodic work. Each logs its failures and tries
// again. Destroying the threads stops them, and must come before destroying the arguments.
std::vector<std::jthread> StartHousekeeping(Applier& applier, RunningLock& running_lock,
                                            const LogScope::Reword& reword = {});

}  // namespace millrace::apply
