#pragma once

#include <functional>

#include "server/apply/ddl/ddl_plan.h"
#include "server/apply/target/target_session.h"
#include "tsdb/parsed_statement.h"

// These functions cut a statement down to the tables that the applier may change. They take out
// tables outside the filter, the target's own tables, and those that a snapshot has yet to create.
namespace millrace::apply {

inline constexpr size_t kMostDdlParts = 2;

// Returns the statement's parts, which name only tables inside the filter, in the order to run
// them; none if it is not for the copy. They depend only on the entry, so they are the same after a
// restart.
std::vector<DdlPlan> SplitByScope(const client::Entry& entry, const DdlPlan& plan);

// The plan for what the target holds now; none if nothing is left to do.
std::optional<DdlPlan> FitToTarget(mysql::SqlConnection& sql, const client::Entry& entry,
                                   const Mapping& mapping, DdlPlan plan);

// Maps the old name of each table that the statement renames to its final name.
std::map<tsdb::TableName, tsdb::TableName> NewNames(const tsdb::ParsedStatement& parsed);

// Parses a list of tables in the format of proto/exact_scope.h.
std::vector<tsdb::TableName> TablesInProp(std::string_view list);

// This is how pt-online-schema-change's drop_swap drops the original table.
bool DropsWithoutKeyChecks(const client::Entry& entry);

}  // namespace millrace::apply
