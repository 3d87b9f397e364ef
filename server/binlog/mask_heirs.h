#pragma once

#include <map>
#include <set>
#include <string>

#include "tsdb/parsed_statement.h"

// How masks pass from one name of a column to the next.

namespace millrace::binlog {

// The rules that each name has inherited.
using MaskHeirs = std::map<std::string, std::set<std::string>>;

// "schema.table:column", with its case folded.
std::string MaskedName(const tsdb::TableName& table, std::string_view column);

// The entries for the columns of one table.
MaskHeirs HeirsIn(const MaskHeirs& heirs, const tsdb::TableName& table);

void MergeHeirs(MaskHeirs& heirs, const MaskHeirs& more);

// Adds the names that columns have after the statement, or had before it.
void AddLaterNames(MaskHeirs& heirs, const tsdb::Statement& statement,
                   const tsdb::ParsedStatement& parsed);
void AddEarlierNames(MaskHeirs& heirs, const tsdb::Statement& statement,
                     const tsdb::ParsedStatement& parsed);

}  // namespace millrace::binlog
