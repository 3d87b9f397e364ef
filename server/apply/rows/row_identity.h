#pragma once

#include "proto/bad_row.h"
#include "server/apply/rows/binder.h"
#include "server/apply/rows/refused_row.h"

namespace millrace::apply {

// Identifies a row by the key that finds it on the target. Only the server knows whether that is
// the source's key too, and unmasked. If it is not, a retry sends the whole table.
BadRow ToBadRow(const BoundRow& row, std::string reason);

// Offers the row, if `set_aside` is not empty. Returns whether the writer must go on without it.
inline bool IsSetAside(const SetAside& set_aside, const BoundRow& row, const RowRefused& refusal) {
  return set_aside && set_aside(ToBadRow(row, refusal.reason));
}

}  // namespace millrace::apply
