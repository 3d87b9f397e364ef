#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "tsdb/history_store.h"

namespace millrace::tsdb {

// Prune removes the versions that were superseded before `horizon` (a Unix time) and that no reader
// can reach, and returns their number. The `needed` versions and their descendants stay. If one of
// `needed` is missing, nothing is removed, since a rebuild may need any version that is left. Take
// `claim` before you compute `needed`. It throws what the store throws.
size_t Prune(HistoryStore& store, const std::string& destination, const std::string& claim,
             const std::set<std::string>& needed, int64_t horizon);

}  // namespace millrace::tsdb
