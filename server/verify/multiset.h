#pragma once

#include "server/verify/recheck.h"

namespace millrace::verify {

// CompareMultisets compares how often two servers have each row, in bounded memory. It rechecks
// rows whose counts differ, and passes them in batches to `on_rechecked` until that returns false.
// It returns the source's number of rows. The first scan of `target` runs on another thread.
uint64_t CompareMultisets(const RowDigests& source, const RowDigests& target,
                          const AwaitTarget& await,
                          const std::function<bool(Rechecked)>& on_rechecked);

}  // namespace millrace::verify
