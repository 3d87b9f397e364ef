#pragma once

#include <deque>

#include "proto/load.h"
#include "server/filter/table_filter.h"
#include "tsdb/schema.h"

namespace millrace::load {

// Which tables an order has still to load, while DDL makes, drops and renames them. No I/O.
class Agenda {
 public:
  // Goes on from `progress` if that is of this order. Throws kInvalid for bad patterns.
  Agenda(const LoadOrder& order, const std::optional<LoadProgress>& progress,
         filter::TableFilter filter);

  LoadProgress& progress() { return progress_; }
  bool Selects(const tsdb::TableName& name) const;
  bool IsUnderWay(const tsdb::TableName& name) const;
  // The table under way is not in `schema`.
  bool IsMissing(const tsdb::Schema& schema) const;
  bool IsUnfinished(const tsdb::TableName& name) const;

  // The table that is under way, or the next. Null when all are done.
  std::shared_ptr<const tsdb::Table> Current(const tsdb::Schema& schema);
  void FinishCurrent();
  void ForgetKey();  // The table under way starts over.
  // `schema` has taken the statement in. True if it may have changed the table under way.
  bool Follow(const tsdb::StatementSummary& statement, const tsdb::Schema& schema);

  void set_folds_names(bool folds) { folds_names_ = folds; }

 private:
  QualifiedName NameOf(const tsdb::TableName& name) const;
  bool Allows(const tsdb::TableName& name) const;

  const bool is_repair_;
  const filter::TableFilter filter_;
  const filter::TablePatterns patterns_;
  bool folds_names_ = false;
  LoadProgress progress_;
  std::optional<std::deque<QualifiedName>> ahead_;  // Until the next DDL.
};

}  // namespace millrace::load
