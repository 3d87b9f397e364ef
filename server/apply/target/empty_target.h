#pragma once

#include "client/change.h"
#include "server/apply/target/catalog.h"

namespace millrace::apply {

// Checks that the target has the tables of an exact::kUnloaded notice, which no snapshot will load,
// and logs those that are missing. Throws kRefused if a table is empty or lacks a cascading key, if
// a wider filter adds one that already has rows, or if a filter picks tables and all are missing.
// `snapshot_command` is the command that the messages suggest, up to the value of --tables.
void RequireFilledTarget(const config::MysqlSettings& target, const Mapping& mapping,
                         const client::Entry& unloaded, const std::string& snapshot_command);

// Logs an error if the target has no table that the filters pass. It is for a resuming applier.
void LogIfCopyIsGone(const config::MysqlSettings& target, Catalog& catalog,
                     const std::string& snapshot_command);

}  // namespace millrace::apply
