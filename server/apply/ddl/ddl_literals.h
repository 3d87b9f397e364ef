#pragma once

#include <functional>

#include "server/apply/ddl/ddl_edits.h"

namespace millrace::apply {

// Converts a statement to UTF-8, and writes in hex the strings whose bytes would change on the way.
// `bytes` is the text as the client sent it, `client` and `connection` are the source session's
// character sets, and `statement` gives the SQL mode. Throws kInvalid.
std::string WithLiteralBytes(tsdb::Statement statement, std::string_view bytes,
                             std::string_view client, std::string_view connection);

// Rewrites the local times that stand for instants: the defaults of TIMESTAMP columns, and the
// arguments of UNIX_TIMESTAMP in the bounds of partitions. `local_times` is exact::kLocalTimes.
// `is_timestamp` tells whether an existing column of the table is a TIMESTAMP.
void ShiftLocalTimes(DdlEdits& edits, std::string_view local_times,
                     const std::function<bool(const std::string& column)>& is_timestamp);

}  // namespace millrace::apply
