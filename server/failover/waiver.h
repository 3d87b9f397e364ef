#pragma once

#include "server/source/source_checks.h"

namespace millrace::failover {

// The cursor without those of `waived` that the server lacks, and with those that it has purged.
// Where its position changes, the caller has to find the schema version. Throws kRefused where
// that could hide more than the named transactions.
Cursor Waive(Cursor cursor, const source::ServerFacts& server, const GtidSet& waived);

}  // namespace millrace::failover
