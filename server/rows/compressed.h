#pragma once

#include <string_view>

#include "server/rows/text_arena.h"

namespace millrace::rows {

// Unpacks what MariaDB has compressed, in a column or in an event, onto the open text of `arena`.
// It is a byte that tells the method, the unpacked size, and a deflate stream. Throws kCorrupt,
// also for more than 1 GiB.
void AppendUnpacked(std::string_view packed, TextArena& arena);

}  // namespace millrace::rows
