#pragma once

#include <functional>
#include <map>

#include "client/change.h"
#include "server/apply/load_role.h"
#include "server/apply/mapping.h"
#include "tsdb/statement.h"

namespace millrace::apply {

// What one of the source's DDL statements means for the target.
struct DdlPlan {
  tsdb::Statement statement;  // With the target's names.
  tsdb::StatementSummary summary;
  std::map<std::string, std::string> session;
  LoadRole role = LoadRole::kNone;
  bool is_additive = false;         // It creates, or adds columns or keys, and does nothing else.
  bool may_only_move_rows = false;  // It may leave all definitions as they were, and still matter.
  std::string obstacle;             // Why the mapping cannot be carried into it.
};

DdlPlan PlanDdl(const client::Entry& entry, const Mapping& mapping);

// The statement without the tables that a load has yet to create; none if nothing is left to do.
std::optional<std::string> FitToLoad(const DdlPlan& plan,
                                     const std::function<bool(const tsdb::TableName&)>& exists);

}  // namespace millrace::apply
