#pragma once

#include <optional>
#include <span>
#include <vector>

#include "server/history/schema_history.h"
#include "server/source/scan.h"

namespace millrace::history {

// ReplayPlan is a stored version, and the binlog's DDL that leads from it to some boundary.
struct ReplayPlan {
  tsdb::History from;
  std::vector<source::LoggedDdl> steps;
};

// Finds how our history reaches `boundary`, if it does. Throws kRefused if the source's binlog
// lacks that boundary.
std::optional<ReplayPlan> PlanReplay(source::Source& source, const SchemaHistory& schemas,
                                     const Position& boundary, std::span<const Cursor> known);

}  // namespace millrace::history
