#pragma once

#include <functional>
#include <string>
#include <vector>

#include "proto/snapshot.h"

namespace millrace {

// BadRow is a change of one row that an output can never take, because it is too large or is
// refused for good.
struct BadRow {
  QualifiedName table;  // On the source.
  // The row's keys for SnapshotRequest::keys, as server/rows/named_key.h packs them: one, or two if
  // an update changes the key. It is empty if the row cannot be found again by a key. A retry then
  // sends the whole table, as it does if the keys no longer fit.
  std::vector<std::string> packed_keys;
  std::string key;               // For people, as the output would deliver it, such as "id=7".
  std::string position;          // FILE:OFFSET of its event, or "snapshot".
  std::string reason;            // Without row values.
  bool is_next_in_line = false;  // Another row is shown as the one that blocks the output.
};

// An output asks this before it gives up on a row. True means that the row is stored as set aside,
// and the output must go on without it. Otherwise the output fails, as it would without asking. Any
// thread may call it. It waits for the cursor store, and throws kUnavailable or kCancelled.
using SetAside = std::function<bool(const BadRow&)>;

}  // namespace millrace
