#pragma once

#include <functional>

#include "server/apply/ddl/ddl_plan.h"
#include "server/apply/target/target_session.h"
#include "tsdb/parsed_statement.h"

// What is left of a statement once all that is not the applier's is taken out: tables outside the
// filter, the target's own, and those that a load has yet to create.
namespace millrace::apply {

// A statement that names only tables inside the filter.
struct DdlPart {
  DdlPlan plan;
  bool moves_out = false;  // It is a DROP of the tables that the source moves out of the filter.
};

inline constexpr size_t kMostDdlParts = 2;

// To be run in this order; none if the statement is not for the copy. The parts depend only on the
// entry, so they are the same after a restart.
std::vector<DdlPart> SplitByScope(const client::Entry& entry, const DdlPlan& plan);

// The plan for what the target holds now; none if nothing is left to do.
std::optional<DdlPlan> FitToTarget(mysql::SqlConnection& sql, const client::Entry& entry,
                                   const Mapping& mapping, DdlPlan plan);

// The statement without the tables that a load has yet to create; none if nothing is left to do.
std::optional<std::string> FitToLoad(const DdlPlan& plan,
                                     const std::function<bool(const tsdb::TableName&)>& exists);

// For each table that the statement renames, its name afterwards by its name before.
std::map<tsdb::TableName, tsdb::TableName> NewNames(const tsdb::ParsedStatement& parsed);

// Reads a list of proto/exact_scope.h.
std::vector<tsdb::TableName> TablesInProp(std::string_view list);

// pt-online-schema-change's drop_swap drops the original so.
bool DropsWithoutKeyChecks(const client::Entry& entry);

}  // namespace millrace::apply
