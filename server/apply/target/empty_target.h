#pragma once

#include "client/change.h"
#include "server/apply/target/catalog.h"

namespace millrace::apply {

// Looks on the target for the tables of an exact::kUnloaded, and logs those that are missing.
// Throws kRefused if one is empty or lacks a key that cascades, if a wider filter adds one that has
// rows there, or if a filter has picked them and all are missing. `order` is the command that has
// the server load tables, up to its --tables.
void RequireFilledTarget(const config::MysqlSettings& target, const Mapping& mapping,
                         const client::Entry& unloaded, const std::string& snapshot_command);

// For an applier that has run before: logs it if the target has no table that the filters pass.
void LogIfCopyIsGone(const config::MysqlSettings& target, Catalog& catalog,
                     const std::string& snapshot_command);

}  // namespace millrace::apply
