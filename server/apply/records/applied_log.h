#pragma once

#include <atomic>
#include <set>

#include "base/mutex.h"
#include "client/unit.h"
#include "server/apply/records/receipts.h"

namespace millrace::apply {

// What one applier has applied, as the target records it. Any thread may call.
class AppliedLog {
 public:
  // `target` must outlive it. Without a client id, the applier has one of its own.
  AppliedLog(const config::MysqlSettings& target, std::string destination,
             std::optional<int16_t> client_id);

  // Creates what is missing, and returns the client id. Throws kRefused for a later format.
  // It comes before any other call.
  int16_t Open();
  // Waits for what an earlier run is still committing, shuts that run out, and reads the records.
  // Unless an election has chosen this run, it does so only once: it throws kRefused if another has
  // taken over since.
  void TakeOver(bool is_elected);
  // After that. Throws kRefused unless the server's cursor belongs with this target.
  void RequireOwnCursor(const Subscribed& subscribed);
  Receipts& receipts() { return receipts_; }

  // Throws kRefused if the records are of another server or an earlier binlog. It must pass before
  // any later unit is applied, whose time would hide that.
  void RequireSameHistory(const client::Unit& unit);
  bool IsRepeat(const client::Unit& unit);
  // To be the first write of the transaction that applies `ranges`. False if they are recorded
  // already, as after a commit whose answer was lost. Throws kRefused after another run's TakeOver.
  bool Begin(mysql::SqlConnection& sql, const AppliedSet& ranges);
  void Confirm(const AppliedSet& ranges);   // After the commit.
  void PassOver(const client::Unit& unit);  // It has nothing for the target.
  void Compact();  // Throws kRefused if the target has lost what it had committed.

  // Throws as Begin does, and holds off a TakeOver until the transaction ends.
  void RequireCurrent(mysql::SqlConnection& sql) const;
  // The id in millrace_apply.statements of the DDL at `place`, which is any text that is the same
  // whenever that statement comes.
  std::string StatementId(const std::string& place);
  const std::string& name_literal() const { return name_; }

 private:
  [[noreturn]] void FailDeposed() const;
  void ForgetOldSnapshots() REQUIRES(session_mutex_);

  const std::string destination_;
  const std::optional<int16_t> client_id_;
  std::string name_;               // As SQL.
  std::string start_over_advice_;  // For when the records do not fit the source.
  Mutex session_mutex_ ACQUIRED_BEFORE(mutex_);
  TargetSession session_ GUARDED_BY(session_mutex_);
  // Their ids, at the last TakeOver.
  std::set<std::string> found_statements_ GUARDED_BY(session_mutex_);
  std::atomic<uint64_t> epoch_ = 0;
  Receipts receipts_;
  Mutex mutex_;
  AppliedSet applied_ GUARDED_BY(mutex_);
  AppliedSet found_ GUARDED_BY(mutex_);  // At the last TakeOver.
  AppliedSet uncompacted_ GUARDED_BY(mutex_);
  std::set<std::string> servers_
      GUARDED_BY(mutex_);  // Whose transactions were recorded without GTIDs.
};

Range RangeOf(const client::Unit& unit);

}  // namespace millrace::apply
