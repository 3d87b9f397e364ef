#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "tsdb/history_store.h"

namespace millrace::tsdb {

// Removes the versions that were superseded before `horizon` and that no reader can come to: all
// from a `needed` one onward stay. The claim must be older than the caller's knowledge of `needed`.
// Removes nothing if one of those is missing, as a rebuild may need any survivor. Returns the
// count.
size_t Prune(HistoryStore& store, const std::string& destination, const std::string& claim,
             const std::set<std::string>& needed, int64_t horizon);

}  // namespace millrace::tsdb
