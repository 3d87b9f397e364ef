#pragma once

#include "server/mysql/row_session.h"

namespace millrace::snapshot {

// Waits until every read sees all that precedes `position`. A commit reaches the binlog, and so the
// stream, before it is visible. Throws kCancelled at `stop`, and passes on the session's errors.
void AwaitVisible(mysql::RowSession& session, const Position& position,
                  const std::stop_token& stop);

// HighMark is a binlog position at or after every change that an earlier read has seen.
struct HighMark {
  Position end;  // Its GTID set, if it has one, also covers those changes.

  static HighMark Take(mysql::RowSession& session);
  bool IsReachedAt(const Position& position) const;
};

}  // namespace millrace::snapshot
