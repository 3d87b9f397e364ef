#pragma once

#include <chrono>

#include "proto/cursor.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

namespace millrace::history {

// Whether the cursor is only a file and offset of some other server.
bool IsOfAnotherServer(const source::ServerFacts& server, const Cursor& cursor);

// For such a cursor: the boundary here that lies `interval` before its time, with the definitions
// of that boundary, so that no DDL is applied twice. Throws kRefused while this server has nothing
// as recent as the cursor, if it lacks DDL that was read, or if it has purged that time.
Cursor Rewind(source::Source& source, const SchemaHistory& schemas, const Cursor& cursor,
              std::chrono::seconds interval);

}  // namespace millrace::history
