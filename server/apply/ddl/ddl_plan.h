#pragma once

#include <map>

#include "client/change.h"
#include "server/apply/ddl/ddl_tokens.h"
#include "server/apply/mapping.h"
#include "server/apply/source_entry.h"
#include "tsdb/statement.h"

namespace millrace::apply {

// A DdlPlan is one of the source's DDL statements, prepared for the target.
struct DdlPlan {
  tsdb::Statement statement;  // With the target's names.
  tsdb::StatementSummary summary;
  std::map<std::string, std::string> session;
  SnapshotRole role = SnapshotRole::kNone;
  bool may_only_move_rows = false;  // It may swap data, and leave all definitions unchanged.
  std::string obstacle;             // Why it must be held under any policy, if it must.
  bool is_readable = true;          // Its text can be split into tokens.
  std::string local_times;          // See exact::kLocalTimes.
  std::string self_updating;        // See exact::kSelfUpdating.
  // SplitByScope has made it, as a DROP of the tables that the source moves out of the filter.
  bool moves_out = false;
  // See exact::kNamesakeDatabase. It has the target's names, and no table if it is a database.
  std::optional<tsdb::TableName> namesake;

  std::string Variable(const std::string& name) const;  // From `session`; empty if it is not there.
};

// The first name among `pieces` that --map changes as a column of the source's `table`, or "".
std::string MappedColumnIn(const std::vector<Piece>& pieces, const tsdb::TableName& table,
                           const Mapping& mapping);

// Maps the statement's names. If it cannot be read or mapped, the plan gets an obstacle.
DdlPlan PlanDdl(const client::Entry& entry, const Mapping& mapping);

}  // namespace millrace::apply
