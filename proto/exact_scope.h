#pragma once

#include <string_view>

// These header props tell a copy whether the tables of a statement are inside its filter. In a list
// of tables, each database name and each table name is followed by a NUL.
namespace millrace::exact {

// A letter for each of the entry's tables, in their order; absent if all are kInside. A statement
// on a database has one letter: kInside if the filter passes that database's tables whatever their
// names, or if the statement drops a table that the filter passes.
inline constexpr std::string_view kScope = "scope";
inline constexpr char kInside = 'i';
inline constexpr char kOutside = 'o';
inline constexpr char kView = 'v';  // Inside, but it was a view before the statement.
// "true" if the table's new content comes from outside the filter or the binlog.
inline constexpr std::string_view kFromElsewhere = "fromElsewhere";
// On a statement that drops a database: the list of its tables that are inside the filter.
inline constexpr std::string_view kDroppedTables = "droppedTables";
// On the CREATE TABLE of an online schema change's shadow table: a list of one table, the original.
inline constexpr std::string_view kShadowOf = "shadowOf";
// "true" if the one table that is dropped or renamed has such a shadow table outside the filter.
inline constexpr std::string_view kHasShadow = "hasShadow";

}  // namespace millrace::exact
