#pragma once

#include <chrono>

#include "proto/cursor.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

namespace millrace::history {

// IsOfAnotherServer tells whether the cursor has only a file and offset, and those of another
// server.
bool IsOfAnotherServer(const source::ServerFacts& server, const Cursor& cursor);

// Rewind moves such a cursor to this server. It returns the boundary `interval` before the cursor's
// time, with the definitions of that boundary, so that no DDL is applied twice. Throws kRefused if
// the server has nothing as recent as the cursor, lacks DDL that was read, or has purged that time.
Cursor Rewind(source::Source& source, const SchemaHistory& schemas, const Cursor& cursor,
              std::chrono::seconds interval);

}  // namespace millrace::history
