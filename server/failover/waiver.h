#pragma once

#include "server/source/source_checks.h"

namespace millrace::failover {

// Waive lets a cursor do without the transactions in `waived`: it removes those that the server
// lacks, and adds those that the server has purged. If the position changes, the caller must find
// its schema version. Throws kRefused if that could hide more than the named transactions.
Cursor Waive(Cursor cursor, const source::ServerFacts& server, const GtidSet& waived);

}  // namespace millrace::failover
