#pragma once

#include "server/binlog/event.h"
#include "server/rows/text_arena.h"

namespace millrace::binlog {

// Unpacked turns one of MariaDB's compressed events into the plain query or rows event, at the same
// place. The body is a finished text of `arena`. It throws kCorrupt.
Event Unpacked(const Event& compressed, rows::TextArena& arena);

}  // namespace millrace::binlog
