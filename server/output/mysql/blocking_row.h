#pragma once

#include <optional>
#include <tuple>
#include <utility>

#include "base/mutex.h"
#include "proto/bad_row.h"

namespace millrace::output {

// A copy's workers can meet several bad rows at once. BlockingRow keeps one of them before the
// operator for as long as it is refused, so that its id stays valid. Any thread may call it.
class BlockingRow {
 public:
  // A row that the last attempt did not refuse gives up its place.
  void BeginAttempt() {
    const MutexLock lock(mutex_);
    if (!std::exchange(was_refused_, false)) shown_.reset();
  }

  bool Offer(BadRow row, const SetAside& set_aside) {
    row.is_next_in_line = !Claim(row);
    if (!set_aside(row)) return false;
    if (const MutexLock lock(mutex_); !row.is_next_in_line) shown_.reset();
    return true;
  }

 private:
  bool Claim(const BadRow& row) {
    const auto identity = [](const BadRow& of) {
      return std::tie(of.table, of.position, of.packed_keys);
    };
    const MutexLock lock(mutex_);
    if (shown_ && identity(*shown_) != identity(row)) return false;
    shown_ = row;
    was_refused_ = true;
    return true;
  }

  Mutex mutex_;
  std::optional<BadRow> shown_ GUARDED_BY(mutex_);
  bool was_refused_ GUARDED_BY(mutex_) = false;
};

}  // namespace millrace::output
