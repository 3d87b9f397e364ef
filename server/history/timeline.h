#pragma once

#include <optional>
#include <span>
#include <vector>

#include "server/history/schema_history.h"
#include "server/source/scan.h"

namespace millrace::history {

// A stored version, and the DDL that the binlog has between it and some boundary.
struct Route {
  tsdb::History from;
  std::vector<source::LoggedDdl> steps;
};

// How our history reaches `boundary`, if it does. Throws kRefused unless the source has that.
std::optional<Route> FindRoute(source::Source& source, const SchemaHistory& schemas,
                               const Position& boundary, std::span<const Cursor> known);

}  // namespace millrace::history
