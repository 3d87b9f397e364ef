#pragma once

#include <string_view>

#include "server/rows/text_arena.h"

namespace millrace::rows {

// AppendUnpacked decompresses a MariaDB column or event onto the open text of `arena`. `packed` is
// a byte for the method, the unpacked size, and a deflate stream. It throws kCorrupt for damaged
// data, or for more than 1 GiB.
void AppendUnpacked(std::string_view packed, TextArena& arena);

}  // namespace millrace::rows
