#pragma once

#include <string_view>

// These header props tell an exact subscription what a DDL statement meant on the source.
//
// The props under kSessionPrefix hold the variables that the binlog has, the source's
// lower_case_table_names and default_storage_engine, and the collation_database of the database
// that the statement changes. If that is unknown, its character_set_database may be given. A
// collation is a name or an id; character_set_collations is a list of ids.
namespace millrace::exact {

// The statement as the client sent it, in hex. Absent if it is ASCII or the server printed it.
inline constexpr std::string_view kClientBytes = "clientBytes";

// The offset, such as "+08:00", that a named time_zone had at the statement's time.
inline constexpr std::string_view kUtcOffset = "utcOffset";
// A list of LITERAL=TIME. LITERAL is a literal of the statement that reads as a time in the named
// zone, and TIME is the same instant at kUtcOffset.
inline constexpr std::string_view kLocalTimes = "localTimes";

// On an ALTER whose explicit_defaults_for_timestamp is not logged: the table's first TIMESTAMP
// column, if that column now has ON UPDATE on the source.
inline constexpr std::string_view kSelfUpdating = "selfUpdating";

// Another table or database on the source, whose name differs only in case from the statement's.
inline constexpr std::string_view kNamesakeDatabase = "namesakeDatabase";
inline constexpr std::string_view kNamesakeTable = "namesakeTable";

}  // namespace millrace::exact
