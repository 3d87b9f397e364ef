#pragma once

#include "server/mysql/row_session.h"

namespace millrace::snapshot {

// Returns once every later read sees all before `position`. A commit is in the binlog, and so may
// have been streamed, before it is visible.
void AwaitVisible(mysql::RowSession& session, const Position& position,
                  const std::stop_token& stop);

// A place that is not before anything that an earlier read has seen.
struct HighMark {
  Position end;  // Its GTID set, if it has one, is such a place too.

  static HighMark Take(mysql::RowSession& session);
  bool IsReachedAt(const Position& position) const;
};

}  // namespace millrace::snapshot
