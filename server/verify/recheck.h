#pragma once

#include "server/verify/report.h"
#include "server/verify/table_pair.h"

namespace millrace::verify {

// An AwaitTarget waits for the target to catch up, as TargetPosition::AwaitPresent does.
using AwaitTarget = std::function<std::string()>;

struct Rechecked {
  std::vector<KeyReport> rows;  // The rows that never turned out equal.
  std::string lag_doubt;        // Empty if the target had passed the source's position each time.
};

// Recheck reads differing rows several times, to tell lag from damage. A column is damaged if it
// stays the same on the source, and the target never has that value though it has caught up.
Rechecked Recheck(const TablePair& pair, const AwaitTarget& await, std::vector<std::string> keys);

// RecheckCounts does the same for rows without a key, whose counts were seen to differ.
Rechecked RecheckCounts(const RowDigests& source, const RowDigests& target,
                        const AwaitTarget& await, std::vector<std::string> digests);

}  // namespace millrace::verify
