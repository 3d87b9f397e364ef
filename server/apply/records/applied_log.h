#pragma once

#include <atomic>
#include <set>

#include "base/mutex.h"
#include "client/unit.h"
#include "server/apply/records/receipts.h"
#include "server/apply/records/run_sessions.h"

namespace millrace::apply {

// AppliedLog records on the target which transactions one applier has applied, and fences off the
// applier's earlier runs with an epoch. The Applier owns it. After Open, any thread may call it.
// The target's errors come out as from a TargetSession.
class AppliedLog {
 public:
  // `target` must outlive it. Without `client_id`, Open chooses one and keeps it on the target.
  AppliedLog(const config::MysqlSettings& target, std::string destination,
             std::optional<int16_t> client_id);

  // Creates the records if they are missing, and returns the client id. Throws kRefused if a later
  // release has written them.
  int16_t Open();
  // Waits for an earlier run's commits, fences that run off, and reads the records. Unless
  // `is_elected`, only the first call fences; a later one throws kRefused if another run took over.
  void TakeOver(bool is_elected);
  // Call it after TakeOver. Throws kRefused unless the server's cursor belongs to this target.
  void RequireOwnCursor(const Subscribed& subscribed);
  Receipts& receipts() { return receipts_; }

  // Throws kRefused if the records come from another source server, or from before a binlog reset.
  // Call it before any later unit is applied, since that unit's commit time would hide a reset.
  void RequireSameHistory(const client::Unit& unit);
  bool IsRepeat(const client::Unit& unit);
  // Begins a transaction, and records `ranges` in it. Returns false if they are recorded already,
  // as after a commit whose answer was lost. Throws kRefused after another run's TakeOver.
  bool Begin(mysql::SqlConnection& sql, const AppliedSet& ranges);
  void Confirm(const AppliedSet& ranges);   // After the commit.
  void PassOver(const client::Unit& unit);  // For a unit that has nothing for the target.
  void Compact();  // Merges adjacent ranges. Throws kRefused if the target has lost commits.

  // Throws as Begin does, and holds off a TakeOver until the transaction ends.
  void RequireCurrent(mysql::SqlConnection& sql) const;
  // Takes the named lock; `name` is an SQL literal. An earlier run may have left a statement
  // running, and holds its lock until that ends. Throws kCancelled after `stop`, and as Begin does.
  void WaitForLock(mysql::SqlConnection& sql, const std::string& name,
                   const std::stop_token& stop) const;
  // Frees the locks of lost connections and of earlier runs that have fallen silent. Throws as
  // Begin does.
  void EndAbandonedSessions(mysql::SqlConnection& sql) const;
  // The id in millrace_apply.statements of the DDL at `place`. That can be any text that stays the
  // same when the statement is delivered again.
  std::string StatementId(const std::string& place);
  const std::string& name_literal() const { return name_; }

 private:
  void Fence(mysql::SqlConnection& sql, bool is_elected);
  void RequireEpoch(mysql::SqlConnection& sql, std::string_view locking = "") const;
  [[noreturn]] void FailDeposed() const;
  void ForgetOldSnapshots() REQUIRES(session_mutex_);

  const std::string destination_;
  const std::optional<int16_t> client_id_;
  std::string name_;  // The record's name, as an SQL literal.
  std::string start_over_advice_;
  std::unique_ptr<RunSessions> run_sessions_;  // Open makes it.
  Mutex session_mutex_ ACQUIRED_BEFORE(mutex_);
  TargetSession session_ GUARDED_BY(session_mutex_);
  // The ids in millrace_apply.statements at the last TakeOver.
  std::set<std::string> found_statements_ GUARDED_BY(session_mutex_);
  std::atomic<uint64_t> epoch_ = 0;
  Receipts receipts_;
  Mutex mutex_;
  AppliedSet applied_ GUARDED_BY(mutex_);
  AppliedSet found_ GUARDED_BY(mutex_);  // What the target had recorded at the last TakeOver.
  AppliedSet uncompacted_ GUARDED_BY(mutex_);
  // Source servers recorded without GTIDs.
  std::set<std::string> servers_ GUARDED_BY(mutex_);
};

Range RangeOf(const client::Unit& unit);

}  // namespace millrace::apply
