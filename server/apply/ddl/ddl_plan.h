#pragma once

#include <map>

#include "client/change.h"
#include "server/apply/mapping.h"
#include "server/apply/source_entry.h"
#include "tsdb/statement.h"

namespace millrace::apply {

// What one of the source's DDL statements means for the target.
struct DdlPlan {
  tsdb::Statement statement;  // With the target's names.
  tsdb::StatementSummary summary;
  std::map<std::string, std::string> session;
  SnapshotRole role = SnapshotRole::kNone;
  bool may_only_move_rows = false;  // It may leave all definitions as they were, and still matter.
  std::string obstacle;             // Why the mapping cannot be carried into it.
  bool is_readable = true;          // Its text can be split into tokens.
  std::string local_times;          // See exact::kLocalTimes.
  std::string self_updating;        // See exact::kSelfUpdating.
  // See exact::kNamesakeDatabase. It has the target's names, and no table if it is a database.
  std::optional<tsdb::TableName> namesake;

  std::string Variable(const std::string& name) const;  // Of `session`; empty if it lacks that.
};

DdlPlan PlanDdl(const client::Entry& entry, const Mapping& mapping);

}  // namespace millrace::apply
