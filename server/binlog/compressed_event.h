#pragma once

#include "server/binlog/event.h"
#include "server/rows/text_arena.h"

namespace millrace::binlog {

// The plain query or rows event that one of MariaDB's compressed events stands for, with the same
// place. Its body is a finished text of `arena`. Throws kCorrupt.
Event Unpacked(const Event& compressed, rows::TextArena& arena);

}  // namespace millrace::binlog
