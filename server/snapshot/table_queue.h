#pragma once

#include <functional>

#include "server/snapshot/reloads.h"

namespace millrace::snapshot {

// TableQueue tracks which tables a consumer has yet to be sent, with or without a request, as DDL
// creates, drops and renames them. A Snapshotter owns it, on the stream's thread. It does no I/O.
class TableQueue {
 public:
  // Resumes from `progress`, but keeps only its reloads if it belongs to another request. `schema`
  // must outlive it. Throws kInvalid for bad patterns.
  TableQueue(const std::optional<SnapshotRequest>& request,
             const std::optional<SnapshotProgress>& progress, const tsdb::Schema& schema,
             filter::TableFilter filter, bool is_for_copy);
  TableQueue(const TableQueue&) = delete;
  TableQueue& operator=(const TableQueue&) = delete;
  ~TableQueue() = default;

  SnapshotProgress& progress() { return progress_; }
  Reloads& reloads() { return reloads_; }
  bool has_request() const { return has_request_; }
  bool has_work() const { return has_request_ || progress_.has_reloads(); }

  bool Selects(const tsdb::TableName& name) const;
  bool IsUnderWay(const tsdb::TableName& name) const;
  bool IsMissing() const;  // The table under way is gone, or is filtered out.
  bool IsUnfinished(const tsdb::TableName& name) const;
  bool IsReplaced(const tsdb::TableName& name) const;  // In a copy, now or later.
  bool IsTaken(const tsdb::TableName& name) const;     // In the progress, not just due by name.
  bool LoadsOnlySomeRows(const tsdb::TableName& name) const;  // By a condition, or by keys.
  const Reload* reload() const;  // For the table under way; null if the request selected it.

  // Returns a table that must be loaded before this one, or the table itself if it must go last.
  using Awaited = std::function<std::optional<tsdb::TableName>(const tsdb::TableName&)>;
  // Returns the table under way, or the next one, or null when all are done. A table that awaits
  // another is started only if all tables do.
  std::shared_ptr<const tsdb::Table> Current(const Awaited& awaited = nullptr);
  void FinishCurrent();
  void ForgetKey();  // The table under way starts over.
  // Queues a reload of the table, from its first row.
  void Owe(const tsdb::TableName& name, Reload::Extent extent, bool at_once = false);

  struct Followed {
    bool disturbs = false;       // The statement may have changed the table under way.
    bool is_superseded = false;  // A copy must not run it, since its table will be replaced.
  };
  // Call it once the schema has applied the statement. Give `irreproducible` if a copy cannot
  // get the same result by running it; the copy is then owed its first table, to that extent.
  Followed Follow(const tsdb::Statement& statement, const tsdb::StatementSummary& summary,
                  std::optional<Reload::Extent> irreproducible = {});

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
  const bool has_request_;
  const bool is_repair_;
  const bool is_partial_;
  const bool is_for_copy_;
  const filter::TablePatterns patterns_;
  SnapshotProgress progress_;
  Reloads reloads_;
  std::optional<std::deque<QualifiedName>> ahead_;  // The tables due, cached until the next DDL.
};

}  // namespace millrace::snapshot
