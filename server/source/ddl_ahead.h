#pragma once

#include <deque>
#include <memory>

#include "server/source/source.h"
#include "tsdb/statement.h"

namespace millrace::source {

// DdlAhead lists the DDL that the source has logged ahead of a stream's position. Its owner keeps
// it across connections, so that no part of the binlog is scanned twice, and calls it on the
// stream's thread. Extend fails as Source does, and then forgets the list.
class DdlAhead {
 public:
  struct Ddl {
    // Returns `table` as this statement leaves it, perhaps renamed. Returns null if the statement
    // drops or replaces the table, or is not understood.
    std::shared_ptr<const tsdb::Table> Follow(std::shared_ptr<const tsdb::Table> table,
                                              bool fold_names) const;
    // Whether this statement could not have run on `table`, which must then be wrong.
    bool Contradicts(const tsdb::Table& table, bool fold_names) const;

    tsdb::Statement statement;
    tsdb::StatementSummary summary;  // With folded names if the source folds them.
    Position place;                  // Where its event starts.
  };

  // Forgets the DDL before `position`, or all DDL if `position` is outside the scanned range.
  void MoveTo(const Position& position);
  // Scans on to the end of the binlog. `source` must be the server of MoveTo's position.
  void Extend(Source& source);

  const std::deque<Ddl>& list() const { return list_; }

 private:
  Position from_;
  Position to_;
  std::deque<Ddl> list_;
};

}  // namespace millrace::source
