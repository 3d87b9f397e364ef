#pragma once

#include <map>
#include <set>
#include <string>

#include "tsdb/parsed_statement.h"

// These functions follow masked columns through DDL, so that a rename does not unmask a column.

namespace millrace::binlog {

// Maps each MaskedName to the rules that it has inherited.
using MaskLineage = std::map<std::string, std::set<std::string>>;

// "schema.table:column", with its case folded.
std::string MaskedName(const tsdb::TableName& table, std::string_view column);

// The entries for the columns of one table.
MaskLineage LineageOf(const MaskLineage& lineage, const tsdb::TableName& table);

void MergeLineage(MaskLineage& lineage, const MaskLineage& more);

// These add the names that masked columns have after the statement, or had before it.
void AddLaterNames(MaskLineage& lineage, const tsdb::Statement& statement,
                   const tsdb::ParsedStatement& parsed);
void AddEarlierNames(MaskLineage& lineage, const tsdb::Statement& statement,
                     const tsdb::ParsedStatement& parsed);

}  // namespace millrace::binlog
