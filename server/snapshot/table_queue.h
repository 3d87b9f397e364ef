#pragma once

#include <functional>

#include "server/snapshot/reloads.h"

namespace millrace::snapshot {

// Which tables a consumer has still to be sent, by its order or without one, while DDL makes, drops
// and renames them. No I/O.
class TableQueue {
 public:
  // Goes on from `progress` as far as that is of this order, or of none. `schema` must outlive it.
  // Throws kInvalid for bad patterns.
  TableQueue(const std::optional<SnapshotRequest>& order,
             const std::optional<SnapshotProgress>& progress, const tsdb::Schema& schema,
             filter::TableFilter filter, bool is_for_copy);
  TableQueue(const TableQueue&) = delete;
  TableQueue& operator=(const TableQueue&) = delete;
  ~TableQueue() = default;

  SnapshotProgress& progress() { return progress_; }
  Reloads& reloads() { return reloads_; }
  bool has_order() const { return has_order_; }
  bool has_work() const { return has_order_ || progress_.has_reloads(); }

  bool Selects(const tsdb::TableName& name) const;
  bool IsUnderWay(const tsdb::TableName& name) const;
  bool IsMissing() const;  // The table under way is not there, or not for the consumer.
  bool IsUnfinished(const tsdb::TableName& name) const;
  bool IsReplaced(const tsdb::TableName& name) const;  // Now, or later on.
  bool IsTaken(const tsdb::TableName& name) const;     // Unfinished, and not just due by its name.
  bool LoadsOnlySomeRows(const tsdb::TableName& name) const;  // By a condition, or by keys.
  const Reload* reload() const;  // Of the table under way; null if that is the order's.

  // A table that is to be loaded before this one; itself if all others are.
  using Awaited = std::function<std::optional<tsdb::TableName>(const tsdb::TableName&)>;
  // The table that is under way, or the next. Null when all are done. One that awaits another is
  // begun only if all do.
  std::shared_ptr<const tsdb::Table> Current(const Awaited& awaited = nullptr);
  void FinishCurrent();
  void ForgetKey();  // The table under way starts over.
  // Has the table loaded, from its start.
  void Owe(const tsdb::TableName& name, Reload::Extent extent, bool at_once = false);

  struct Followed {
    bool disturbs = false;       // It may have changed the table under way.
    bool is_superseded = false;  // A copy is not to run it: its table is going to be replaced.
  };
  // The schema has taken the statement in. A copy is owed its first table to the extent `unlogged`,
  // besides what the text shows.
  Followed Follow(const tsdb::Statement& statement, const tsdb::StatementSummary& summary,
                  std::optional<Reload::Extent> unlogged = {});

 private:
  QualifiedName NameOf(const tsdb::TableName& name) const { return NameIn(schema_, name); }
  bool Allows(const tsdb::TableName& name) const { return reloads_.Allows(name); }
  bool IsDue(const tsdb::TableName& name) const;
  bool Disturbs(const tsdb::StatementSummary& summary) const;
  bool TakeNext(const Awaited& awaited);
  bool TakeFirst(const Awaited& awaited);
  void FollowMovedRows(const std::vector<tsdb::TableName>& named, bool keeps_definitions);
  bool FollowForCopy(const tsdb::Statement& statement, const tsdb::StatementSummary& summary);

  const tsdb::Schema& schema_;
  const bool has_order_;
  const bool is_repair_;
  const bool is_partial_;
  const bool is_for_copy_;
  const filter::TablePatterns patterns_;
  SnapshotProgress progress_;
  Reloads reloads_;
  std::optional<std::deque<QualifiedName>> ahead_;  // Until the next DDL.
};

}  // namespace millrace::snapshot
