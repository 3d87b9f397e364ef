#pragma once

#include <functional>

#include "server/apply/ddl/ddl_edits.h"

namespace millrace::apply {

// The UTF-8 text of the statement that a client in the character set `client` sent as `bytes`, for
// a session whose connection has the character set `connection`. Strings whose bytes would change
// on the way through UTF-8 are in hex. `statement` gives the SQL mode. Throws kInvalid.
std::string WithLiteralBytes(tsdb::Statement statement, std::string_view bytes,
                             std::string_view client, std::string_view connection);

// Replaces the local times that stand for instants: the defaults of TIMESTAMP columns, and the
// arguments of UNIX_TIMESTAMP in the bounds of partitions. `local_times` is exact::kLocalTimes.
// `is_timestamp` tells of a column that the table has already.
void ShiftLocalTimes(DdlEdits& edits, std::string_view local_times,
                     const std::function<bool(const std::string& column)>& is_timestamp);

}  // namespace millrace::apply
